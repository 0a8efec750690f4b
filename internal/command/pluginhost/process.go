package pluginhost

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	goplugin "github.com/hashicorp/go-plugin"
	"github.com/hashicorp/go-plugin/runner"
	"github.com/rs/zerolog"
	"google.golang.org/grpc"

	"github.com/recrawl/recrawl/extensions/plugin/protocol"
)

const (
	// minStartTimeout leaves `go run` the time to compile.
	minStartTimeout = 3 * time.Minute
	stopTimeout     = 5 * time.Second
	// maxSocketFolder keeps a socket's path within what systems allow.
	maxSocketFolder = 50
)

var protocolVersion = strconv.Itoa(protocol.Version)

// A process is one life of a plugin.
type process struct {
	protocol.ExtensionClient
	client  *goplugin.Client
	child   *child
	roles   *protocol.Roles
	stopped sync.Once
}

func startProcess(ctx context.Context, spec *Spec, log zerolog.Logger) (*process, error) {
	if len(spec.Command) == 0 {
		return nil, errors.New("its command is empty")
	}
	p := &process{child: &child{cmd: exec.Command(spec.Command[0], spec.Command[1:]...), log: log, exited: make(chan struct{})}}
	p.child.cmd.Dir = spec.Dir
	sockets, socketFolder := &goplugin.UnixSocketConfig{}, ""
	if len(os.TempDir()) > maxSocketFolder && os.PathSeparator == '/' {
		sockets.TempDir = "/tmp"
	}
	// Once connected the socket needs no name, and so no kill can leave one behind.
	defer func() { _ = os.RemoveAll(socketFolder) }()
	p.client = goplugin.NewClient(&goplugin.ClientConfig{
		HandshakeConfig:  protocol.Handshake,
		Plugins:          protocol.Plugins(nil),
		AllowedProtocols: []goplugin.Protocol{goplugin.ProtocolGRPC},
		Logger:           hclog.New(&hclog.LoggerOptions{Level: hclog.Off}),
		SkipHostEnv:      true,
		StartTimeout:     max(spec.CallTimeout, minStartTimeout),
		UnixSocketConfig: sockets,
		GRPCDialOptions:  []grpc.DialOption{grpc.WithIdleTimeout(0)},
		RunnerFunc: func(_ hclog.Logger, handshake *exec.Cmd, folder string) (runner.Runner, error) {
			socketFolder = folder
			p.child.cmd.Env = slices.Concat(inheritedEnvironment(), spec.Env, handshake.Env, []string{protocol.FolderVariable + "=" + spec.Dir})
			return p.child, nil
		},
	})
	defer context.AfterFunc(ctx, func() { _ = p.child.Kill(ctx) })()
	if err := p.connect(ctx, spec); err != nil {
		p.kill()
		if own := protocol.FromStatus(err); own != nil {
			return nil, &SettingsError{own}
		}
		return nil, p.child.explain(err)
	}
	return p, nil
}

func (p *process) connect(ctx context.Context, spec *Spec) error {
	connection, err := p.client.Client()
	if err != nil {
		return err
	}
	dispensed, err := connection.Dispense(protocol.Name)
	if err != nil {
		return err
	}
	p.ExtensionClient = dispensed.(protocol.ExtensionClient)
	ctx, cancel := context.WithTimeout(ctx, max(spec.CallTimeout, DefaultCallTimeout))
	defer cancel()
	p.roles, err = p.Configure(ctx, &protocol.Settings{Name: spec.Name, Json: string(spec.Settings), Timezone: spec.Zone.String()})
	return err
}

func (p *process) alive() bool {
	select {
	case <-p.child.exited:
		return false
	default:
		return true
	}
}

// kill ends the process and its descendants at once.
func (p *process) kill() {
	_ = p.child.Kill(context.Background())
	p.stopped.Do(p.client.Kill)
}

// stop lets the plugin flush and end by itself, for a while.
func (p *process) stop(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	// go-plugin would wait for ever on a frozen child.
	defer context.AfterFunc(ctx, func() { _ = p.child.Kill(ctx) })()
	_, err := p.Close(ctx, &protocol.Nothing{})
	p.stopped.Do(p.client.Kill)
	return err
}
