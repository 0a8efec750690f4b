package mongo

import (
	"context"
	"errors"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/recrawl/recrawl/internal/base/mongodb"
)

// A linkDocument leads a spider's name to the one that its ids start with. A rename writes
// one of these, and leaves the spider's own documents as they are.
type linkDocument struct {
	Spider   string `bson:"_id"`
	StoredAs string `bson:"stored_as"`
}

func (c *Cluster) links() *mongo.Collection { return c.db.Collection("recrawl_names") }

// Exists reports whether a database holds a store. Unlike Connect, it writes nothing.
func Exists(ctx context.Context, uri string) (bool, error) {
	c, err := newCluster(uri, migrations)
	if err != nil {
		return false, err
	}
	defer mongodb.Close(ctx, c.db)
	count, err := c.formats.CountDocuments(ctx, bson.M{})
	return count > 0, mongodb.Explain(uri, err)
}

// StoredAs returns the name that a spider is stored under: its own, unless it was renamed.
func (c *Cluster) StoredAs(ctx context.Context, spider string) (string, error) {
	link := linkDocument{StoredAs: spider}
	err := c.retry(ctx, func() error {
		err := c.links().FindOne(ctx, bson.M{"_id": spider}).Decode(&link)
		if errors.Is(err, mongo.ErrNoDocuments) {
			return nil
		}
		return err
	})
	return link.StoredAs, err
}

// Has reports whether a name leads to a store.
func (c *Cluster) Has(ctx context.Context, spider string) (bool, error) {
	storedAs, err := c.StoredAs(ctx, spider)
	if err != nil {
		return false, err
	}
	var count int64
	err = c.retry(ctx, func() (err error) {
		count, err = c.spiders.CountDocuments(ctx, bson.M{"_id": storedAs})
		return err
	})
	return count > 0, err
}

// Link makes a name lead to the store that is kept under another.
func (c *Cluster) Link(ctx context.Context, spider, storedAs string) error {
	return c.retry(ctx, func() error {
		_, err := c.links().ReplaceOne(ctx, bson.M{"_id": spider}, linkDocument{spider, storedAs}, options.Replace().SetUpsert(true))
		return err
	})
}

// Names maps every name that leads to a store to the name which that is stored under.
func (c *Cluster) Names(ctx context.Context) (map[string]string, error) {
	var spiders []string
	var links []linkDocument
	err := c.retry(ctx, func() (err error) {
		if err := c.spiders.Distinct(ctx, "_id", bson.M{"_id": bson.M{"$ne": format1Guard}}).Decode(&spiders); err != nil {
			return err
		}
		links, err = findAll[linkDocument](ctx, c.links(), bson.M{})
		return err
	})
	names := map[string]string{}
	for _, spider := range spiders {
		names[spider] = spider
	}
	for _, link := range links {
		names[link.Spider] = link.StoredAs
	}
	return names, err
}
