package app

import "context"

func (a *App) openAdmin(context.Context) error { return nil }
