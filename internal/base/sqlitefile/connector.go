package sqlitefile

import (
	"context"
	"database/sql/driver"
	"errors"
	"os"

	"modernc.org/sqlite"
)

// A connector makes the connections of a File, which all heed its guard.
type connector struct {
	driver.Connector
	file *File
	// ownsFile is set once the pool has become the file's DB.
	ownsFile bool
}

func newConnector(f *File, path, options string) (*connector, error) {
	uri, err := URI(path)
	if err != nil {
		return nil, err
	}
	plain, err := sqlite.NewConnector(uri + options)
	return &connector{Connector: plain, file: f}, err
}

// Connect implements driver.Connector.
func (c *connector) Connect(ctx context.Context) (driver.Conn, error) {
	if err := c.file.Check(); err != nil {
		return nil, err
	}
	plain, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return &conn{driverConn: plain.(driverConn), file: c.file}, nil
}

// Close is called by sql.DB.Close, after it has closed the connections.
func (c *connector) Close() error {
	if !c.ownsFile {
		return nil
	}
	return c.file.release()
}

// driverConn is what database/sql uses of the driver's connection.
type driverConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.SessionResetter
	driver.Validator
}

type conn struct {
	driverConn
	file *File
}

// ResetSession is called before a connection of the pool is used again. After
// driver.ErrBadConn the pool calls Connect, which gives the reason.
func (c *conn) ResetSession(ctx context.Context) error {
	if c.file.Check() != nil {
		return driver.ErrBadConn
	}
	return c.driverConn.ResetSession(ctx)
}

// BeginTx stamps a transaction that may write.
func (c *conn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	if options.ReadOnly {
		return c.driverConn.BeginTx(ctx, options)
	}
	if err := c.file.CheckWritable(); err != nil {
		return nil, err
	}
	tx, err := c.driverConn.BeginTx(ctx, options)
	if err != nil {
		return nil, err
	}
	if err := Stamp(ctx, c); err != nil {
		return nil, errors.Join(err, tx.Rollback())
	}
	return tx, nil
}

// Close leaves the connection open until the process ends if its file has been
// overwritten. SQLite would write the old log into the new content as it closed. It
// notices by itself a file that has been moved or removed.
func (c *conn) Close() error {
	g := c.file.guard
	if g == nil || !NamesFile(g.check()) {
		return c.driverConn.Close()
	}
	info, err := os.Stat(g.path)
	if err != nil || !os.SameFile(info, g.descriptor.info) {
		return c.driverConn.Close()
	}
	abandoned.Store(g, nil)
	return nil
}
