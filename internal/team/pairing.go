package team

import (
	"crypto/rand"
	"strings"
	"time"

	"elfbot/gate"
	"elfbot/store"
	"elfbot/tool"
)

// PairingLife is how long a pairing code can be used.
const PairingLife = 24 * time.Hour

// pairingCodes maps the hash of each unused code to when it expires.
const pairingCodes store.Table[time.Time] = "pairing_codes"

// codeHash forgives case, hyphens, and the digits that look like a code's letters.
func codeHash(code string) string {
	return tokenHash(strings.NewReplacer("-", "", " ", "", "0", "O", "1", "I", "8", "B").Replace(strings.ToUpper(code)))
}

// NewPairingCode makes a code that /pair will take once.
func NewPairingCode(tx store.Tx) (string, error) {
	code := rand.Text()[:10]
	return code, pairingCodes.Put(tx, codeHash(code), time.Now().Add(PairingLife))
}

// Redeem reports whether a pairing code is right, and if so spends every code.
func Redeem(tx store.Tx, code string) (bool, error) {
	expires, found, err := pairingCodes.Get(tx, codeHash(code))
	if !found || time.Now().After(expires) {
		return false, err
	}
	rows, err := pairingCodes.List(tx, store.Span{}, 0)
	for _, row := range rows {
		pairingCodes.Delete(tx, row.Key)
	}
	return err == nil, err
}

// Pair makes a place the home of the Paired channel, and a person its owner.
func (d *Directory) Pair(tx store.Tx, place gate.Place, owner tool.Person) error {
	return d.Change(tx, Paired, func(c *Changes) {
		c.PairedWith, c.Roles[owner.Key()] = &place, Owner
		delete(c.ByAdmin, owner.Key())
	})
}
