package app

import "context"

func (a *App) openDatabases(context.Context) error { return nil }
