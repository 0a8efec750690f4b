package mongo

import (
	"context"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/recrawl/recrawl/plugins/internal/sink"
)

func (c *collection) Adopt(ctx context.Context, former string) error {
	filter := c.exactly([]sink.Column{{Name: sink.Spider, Value: sink.Text(former)}})
	_, err := c.UpdateMany(ctx, filter, bson.M{"$set": bson.M{sink.Spider: c.spider}})
	return err
}
