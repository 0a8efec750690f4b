package kept

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"
)

// Processes share a budget without a lock. Each reserves room before it writes, with an empty
// file whose name says how much, and then counts all files and reservations. Of two that
// reserve at once, at least one sees the other.
const (
	reservationsFolder = "reserved"
	reservationName    = reservationsFolder + "/%d-%d-"
	// A process doubles its reservations between these sizes, so that one which is killed early wastes little.
	firstReservation   = 1 << 20
	largestReservation = 256 << 20
	// A reservation is used for reservationLife. After twice that, any process deletes it.
	reservationLife = 5 * time.Minute

	// budgetParts keeps reservations and segments small beside the budget.
	budgetParts    = 32
	largestSegment = 32 << 20
)

// ErrNoRoom says that the budget or the disk is taken up by pages which are needed more.
var ErrNoRoom = errors.New("keep_pages or the disk has no more room")

// A Keeper holds all spiders of a store within one budget. A process needs only one, which it
// must close. Its methods are safe for concurrent use.
type Keeper struct {
	storage Storage
	budget  int64

	mu sync.Mutex // held while writing; guards the rest
	// reservation is the name of its file, or empty. Left is how much of it is yet to be written.
	reservation    string
	reserved, left int64
	reservedAt     time.Time
}

// NewKeeper takes a budget in bytes. It touches nothing yet.
func NewKeeper(storage Storage, budget int64) *Keeper {
	return &Keeper{storage: storage, budget: budget}
}

// Close gives back the room that is reserved.
func (k *Keeper) Close(ctx context.Context) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.release(ctx)
}

func (k *Keeper) release(ctx context.Context) {
	if k.reservation != "" {
		_ = k.storage.Remove(ctx, k.reservation) // or else it expires
	}
	k.reservation = ""
	k.left = 0
}

func (k *Keeper) segmentSize() int64 { return min(k.budget/budgetParts, largestSegment) }

// A claimant is a spider that wants room.
type claimant struct {
	folder string
	// sparedFrom protects its own segments of the batches that opened from then on.
	sparedFrom int64
}

// withRoom makes room for size bytes, and calls write to fill it.
func (k *Keeper) withRoom(ctx context.Context, by claimant, size int64, write func() error) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if size > k.left || time.Since(k.reservedAt) > reservationLife {
		if err := k.reserve(ctx, by, size); err != nil {
			k.release(ctx)
			return err
		}
	}
	k.left -= size
	return write()
}

func (k *Keeper) reserve(ctx context.Context, by claimant, size int64) error {
	usedUp := k.reserved - k.left
	k.release(ctx)
	k.reserved = max(size, min(max(2*usedUp, firstReservation), largestReservation, k.budget/budgetParts))
	k.reservedAt = time.Now()
	k.reservation = fmt.Sprintf(reservationName, k.reservedAt.Unix(), k.reserved) + strings.ToLower(rand.Text())
	if err := k.storage.Append(ctx, k.reservation, 0); err != nil {
		return err
	}
	files, err := k.storage.List(ctx, "")
	if err != nil {
		return err
	}
	free, total, err := k.storage.Disk(ctx)
	if err != nil {
		return err
	}
	holdings := holdingsOf(files)
	var used int64
	for _, h := range holdings {
		used += h.bytes
	}
	limit := min(k.budget, used+free-leftFree(total))
	e := eviction{storage: k.storage, holdings: holdings, by: by, room: limit - used}
	reservations := k.sumReservations(ctx, files)
	if err := e.run(ctx, reservations); err != nil {
		return err
	}
	reservedByOthers := reservations - k.reserved
	k.left = min(k.reserved, e.room-reservedByOthers)
	if k.left < size {
		return ErrNoRoom
	}
	return nil
}

// leftFree is how much of a disk is never taken: a tenth, from 1 to 10 GiB, and half of a tiny one.
func leftFree(total int64) int64 { return min(max(total/10, 1<<30), 10<<30, total/2) }

// sumReservations also deletes those that have expired.
func (k *Keeper) sumReservations(ctx context.Context, files []File) (sum int64) {
	for _, file := range files {
		if !strings.HasPrefix(file.Name, reservationsFolder) {
			continue
		}
		var at, size int64
		_, err := fmt.Sscanf(file.Name, reservationName, &at, &size)
		if err != nil || time.Since(time.Unix(at, 0)).Abs() > 2*reservationLife {
			_ = k.storage.Remove(ctx, file.Name) // or else the next process does
			continue
		}
		sum += size
	}
	return sum
}
