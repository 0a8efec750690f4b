package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"strings"
	"sync"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// A Bucket is a Storage in S3. Its server and keys come from the environment, under AWS's own names.
type Bucket struct {
	name, prefix, drafts string
	client               func() (*minio.Client, error)
}

// ParseBucket reads s3://bucket/prefix. Downloads wait in the folder drafts until they are complete.
func ParseBucket(location, drafts string) (*Bucket, error) {
	rest, isS3 := strings.CutPrefix(location, "s3://")
	name, prefix, _ := strings.Cut(rest, "/")
	if !isS3 || name == "" || strings.ContainsAny(rest, "@?") {
		return nil, errors.New("it must be a folder, or like s3://bucket/prefix; the keys go in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	return &Bucket{name: name, prefix: prefix, drafts: drafts, client: sync.OnceValues(connect)}, nil
}

func connect() (*minio.Client, error) {
	endpoint, err := url.Parse(cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), "https://s3.amazonaws.com"))
	if err != nil || endpoint.Host == "" {
		return nil, errors.New("AWS_ENDPOINT_URL must be like https://host:port")
	}
	keys := credentials.NewChainCredentials([]credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}})
	region := cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"))
	return minio.New(endpoint.Host, &minio.Options{Creds: keys, Secure: endpoint.Scheme != "http", Region: region, MaxRetries: 3})
}

func (b *Bucket) String() string { return "s3://" + path.Join(b.name, b.prefix) }

// Drafts implements Storage.
func (b *Bucket) Drafts() string { return b.drafts }

// Has implements Storage.
func (b *Bucket) Has(ctx context.Context, file string) (bool, error) {
	client, err := b.client()
	if err == nil {
		_, err = client.StatObject(ctx, b.name, path.Join(b.prefix, file), minio.StatObjectOptions{})
	}
	if err == nil || minio.ToErrorResponse(err).Code == minio.NoSuchKey {
		return err == nil, nil
	}
	return false, fmt.Errorf("%s: %w", b, err)
}

// Take implements Storage. The parts of a large file are read from the disk as they are sent.
func (b *Bucket) Take(ctx context.Context, draft, file string) error {
	client, err := b.client()
	if err == nil {
		_, err = client.FPutObject(ctx, b.name, path.Join(b.prefix, file), draft, minio.PutObjectOptions{})
	}
	if err != nil {
		return fmt.Errorf("%s: %w", b, err)
	}
	return nil
}
