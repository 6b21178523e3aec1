package app

import "context"

func (a *App) openAssistant(context.Context) error { return nil }
