package delivery

import (
	"context"
	"time"

	"github.com/recrawl/recrawl/extensions"
)

// InZone returns a subscriber that passes signals on with their times in a zone.
func InZone(subscriber extensions.Subscriber, zone *time.Location) extensions.Subscriber {
	return zoned{subscriber, zone}
}

type zoned struct {
	subscriber extensions.Subscriber
	zone       *time.Location
}

func (z zoned) Subscribe(ctx context.Context, stream extensions.Stream) (extensions.Subscription, error) {
	if selective, ok := z.subscriber.(extensions.Selective); ok {
		return selective.Subscribe(ctx, stream)
	}
	return extensions.Subscription{}, nil
}

func (z zoned) Receive(ctx context.Context, delivery *extensions.Delivery) error {
	for i := range delivery.Signals {
		delivery.Signals[i].In(z.zone)
	}
	return z.subscriber.Receive(ctx, delivery)
}
