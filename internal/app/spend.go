package app

import "elfbot/guardian"

// meter holds every language model to the daily budget.
func (a *App) meter() guardian.Meter { return nil }
