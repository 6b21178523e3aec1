package store

// Waiting counts the updates that no commit has picked up yet.
func Waiting(s Store) int {
	db := s.(*database)
	db.mu.Lock()
	defer db.mu.Unlock()
	return len(db.waiting)
}
