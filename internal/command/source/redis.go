package source

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/recrawl/recrawl/internal/base/secret"
	"github.com/recrawl/recrawl/internal/command/strict"
)

const (
	redisChunk = 1000
	redisPoll  = 100 * time.Millisecond
)

// The driver would print what it also returns.
var quietRedis = sync.OnceFunc(logging.Disable)

func compileRedis(table *strict.Table) reader {
	url, list, wait := table.Require("url").Text(""), table.Require("list").Text(""), table.Get("wait").Duration(5*time.Second, 0)
	options, err := redis.ParseURL(url)
	if err != nil && url != "" {
		table.Get("url").Errorf("%q is not like redis://:password@host:6379/0", secret.Address(url))
	}
	return func(ctx context.Context, to *sink) error {
		quietRedis()
		client := redis.NewClient(new(*options))
		defer func() { _ = client.Close() }()
		for lastSeen := time.Now(); ; {
			entries, err := client.LRange(ctx, list, 0, redisChunk-1).Result()
			if err != nil {
				return secret.Explain("Redis", url, err)
			}
			if len(entries) == 0 {
				if time.Since(lastSeen) >= wait {
					return nil
				}
				time.Sleep(redisPoll)
				continue
			}
			for _, entry := range entries {
				if err := to.addLine("the Redis list "+list, strings.TrimSpace(entry)); err != nil {
					return err
				}
			}
			if err := to.queue.Flush(); err != nil {
				return err
			}
			// By value, since producers may push at either end meanwhile.
			removals := client.Pipeline()
			for _, entry := range entries {
				removals.LRem(ctx, list, 1, entry)
			}
			if _, err := removals.Exec(ctx); err != nil {
				return secret.Explain("Redis", url, err)
			}
			lastSeen = time.Now()
		}
	}
}
