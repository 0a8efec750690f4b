package download

import "time"

// A standing says how a host has answered of late. Requests wait for a slot only behind
// those of the same standing, so a quick host never queues behind thousands of dead ones.
type standing int

const (
	prompt standing = iota
	// These three are on trial. Each cut takes a host to the next, which has more time.
	untried
	doubtful
	suspect
	// These three are late, and their requests are never cut off.
	stalled
	slow
	verySlow

	standings = iota
)

const (
	promptWithin = time.Second
	slowWithin   = 5 * time.Second

	// A request is overdue after patienceFactor times what its like usually takes, within these bounds.
	patienceFactor = 4
	minPatience    = 125 * time.Millisecond
	maxPatience    = time.Second
	firstPatience  = 500 * time.Millisecond
	// leastTimeIfKnown is how long a host that has ever answered may take before a cut.
	leastTimeIfKnown = 2 * time.Second
)

// maxSpare is how many spare slots the process has. With a crawl's own slots and idle
// connections, they fit in 1,024 descriptors.
const maxSpare = 320

var rulesOf = [standings]struct {
	// spare is how many spare slots may be in use, in all, when this standing takes its last.
	// So a worse standing always leaves some for a better one.
	spare int64
	// leastTime is how long a request may take, at least, before it is cut off.
	leastTime time.Duration
}{
	prompt:   {spare: maxSpare},
	untried:  {spare: 256},
	doubtful: {spare: 160, leastTime: 2 * time.Second},
	suspect:  {spare: 96, leastTime: 8 * time.Second},
	stalled:  {spare: 288},
	slow:     {spare: 288},
	verySlow: {spare: 288},
}

func (s standing) isLate() bool { return s >= stalled }

// A hostRecord is what Slots know of one host.
type hostRecord struct {
	standing standing
	// answeredAt is zero until the host has answered. Took is how long that last answer took.
	answeredAt time.Time
	took       time.Duration
	waiting    []*Slot
	// users counts the slots that are held or waited for.
	users int
}

func standingAfterAnswer(took time.Duration) standing {
	switch {
	case took < promptWithin:
		return prompt
	case took < slowWithin:
		return slow
	default:
		return verySlow
	}
}

// standingAfterSilence judges a host by a request that is overdue, has failed late, or was cut off.
// One that has answered before falls a step at a time, since one page may be to blame.
func (h *hostRecord) standingAfterSilence(request *Slot, wasCut bool) standing {
	switch {
	case h.answeredAt.After(request.sentAt):
		return h.standing
	case request.standing.isLate(), h.answeredAt.IsZero() && !wasCut:
		return stalled
	default:
		return request.standing + 1
	}
}
