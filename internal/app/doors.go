package app

import "context"

func (a *App) openDoors(context.Context) error { return nil }
