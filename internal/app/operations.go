package app

import "context"

func (a *App) openOperations(context.Context) error { return nil }
