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

// A process is one run of a plugin's command, and the connection to it.
type process struct {
	protocol.ExtensionClient
	client  *goplugin.Client
	child   *child
	roles   *protocol.Roles
	stopped sync.Once
}

// startProcess runs a plugin's command, connects to it and gives it its settings.
func startProcess(ctx context.Context, spec *Spec, log zerolog.Logger) (*process, error) {
	if len(spec.Command) == 0 {
		return nil, errors.New("its command is empty")
	}
	cmd := exec.Command(spec.Command[0], spec.Command[1:]...)
	cmd.Dir = spec.Dir
	lent, err := spec.Terminal.lend(cmd)
	if err != nil {
		return nil, err
	}
	defer lent.close()
	p := &process{child: &child{cmd: cmd, log: log, exited: make(chan struct{})}}
	// A connected socket needs no file, so it is removed now, and no kill can leave it behind.
	var socketFolder string
	defer func() { _ = os.RemoveAll(socketFolder) }()
	p.client = goplugin.NewClient(&goplugin.ClientConfig{
		HandshakeConfig:  protocol.Handshake,
		Plugins:          protocol.Plugins(nil),
		AllowedProtocols: []goplugin.Protocol{goplugin.ProtocolGRPC},
		Logger:           hclog.New(&hclog.LoggerOptions{Level: hclog.Off}),
		SkipHostEnv:      true,
		StartTimeout:     max(spec.CallTimeout, minStartTimeout),
		UnixSocketConfig: socketConfig(),
		GRPCDialOptions:  []grpc.DialOption{grpc.WithIdleTimeout(0)},
		RunnerFunc: func(_ hclog.Logger, handshake *exec.Cmd, folder string) (runner.Runner, error) {
			socketFolder = folder
			cmd.Env = slices.Concat(InheritedEnvironment(), spec.Env, lent.env, handshake.Env, []string{protocol.FolderVariable + "=" + spec.Dir})
			return p.child, nil
		},
	})
	cancelKill := p.killWhenDone(ctx)
	defer cancelKill()
	if err := p.connect(ctx, spec); err != nil {
		p.kill()
		if refusal := protocol.FromStatus(err); refusal != nil {
			return nil, &SettingsError{refusal}
		}
		return nil, p.child.explain(err)
	}
	return p, nil
}

// socketConfig moves the socket to /tmp if the usual temporary folder would make its path too long.
func socketConfig() *goplugin.UnixSocketConfig {
	if len(os.TempDir()) > maxSocketFolder && os.PathSeparator == '/' {
		return &goplugin.UnixSocketConfig{TempDir: "/tmp"}
	}
	return &goplugin.UnixSocketConfig{}
}

// killWhenDone kills the process once ctx is done, unless cancel is called first.
func (p *process) killWhenDone(ctx context.Context) (cancel func() bool) {
	return context.AfterFunc(ctx, func() { _ = p.child.Kill(ctx) })
}

// connect waits for the handshake, and then makes the Configure call.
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
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer spec.cancelIfHung(max(spec.CallTimeout, DefaultCallTimeout), cancel).Stop()
	p.roles, err = p.Configure(ctx, &protocol.Settings{
		Name: spec.Name, Json: string(spec.Settings), Timezone: spec.Zone.String(), Process: int32(spec.process),
	})
	return err
}

func (p *process) alive() bool { return !p.child.hasExited() }

// kill ends the process and its descendants at once.
func (p *process) kill() {
	_ = p.child.Kill(context.Background())
	p.stopped.Do(p.client.Kill)
}

// stop gives the plugin stopTimeout to flush and end by itself, and kills it after that.
func (p *process) stop(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	// go-plugin would wait for ever on a frozen child.
	cancelKill := p.killWhenDone(ctx)
	defer cancelKill()
	_, err := p.Close(ctx, &protocol.Nothing{})
	p.stopped.Do(p.client.Kill)
	return err
}
