package app

import (
	"elfbot/internal/budget"
	"elfbot/internal/chat"
	"elfbot/internal/spend"
	"elfbot/store"
)

// meter holds every language model to the daily budget. The first call, during
// Open, makes it; it is kept with the other things that Close must close.
func (a *App) meter() *spend.Meter {
	for _, closer := range a.closers {
		if meter, made := closer.(*spend.Meter); made {
			return meter
		}
	}
	warn := func(tx store.Tx, warning budget.Warning) error { return chat.WarnAll(tx, a.team, warning) }
	meter := spend.NewMeter(a.store, a.config.Spend, a.team.Setup().DailyCents(), warn, a.log)
	a.closers = append(a.closers, meter)
	return meter
}
