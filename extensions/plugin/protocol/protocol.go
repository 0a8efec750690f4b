// Package protocol is what recrawl and a plugin say to each other, and its
// translation from and to the types of packages extensions and spider. Plugin
// authors need only package plugin.
package protocol

// This needs protoc-gen-go, protoc-gen-go-grpc, and protoc 3.21, whose Python runs on every protobuf from 3.20 on.
//go:generate protoc --go_out=paths=source_relative:. --go-grpc_out=paths=source_relative:. extension.proto
//go:generate protoc --python_out=../../python/recrawl --pyi_out=../../python/recrawl extension.proto

import (
	"context"
	"errors"
	"strings"
	"time"
	"unicode/utf8"

	goplugin "github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/spider"
)

// Version changes when an old plugin can no longer be served.
const Version = 1

// MaxMessage replaces gRPC's limit of 4 MiB, which one page can pass.
const MaxMessage = 1 << 30

// Handshake is the same on both sides.
var Handshake = goplugin.HandshakeConfig{ProtocolVersion: Version, MagicCookieKey: "RECRAWL_PLUGIN", MagicCookieValue: "recrawl"}

// FolderVariable names the plugin's working folder, which `go run -C` changes.
const FolderVariable = "RECRAWL_PLUGIN_FOLDER"

// Name is the one plugin in the set that Plugins returns.
const Name = "extension"

// Plugins returns the set that serves server, or that dispenses an
// ExtensionClient if server is nil.
func Plugins(server ExtensionServer) goplugin.PluginSet {
	return goplugin.PluginSet{Name: &grpcPlugin{server: server}}
}

type grpcPlugin struct {
	goplugin.NetRPCUnsupportedPlugin
	server ExtensionServer
}

func (p *grpcPlugin) GRPCServer(_ *goplugin.GRPCBroker, server *grpc.Server) error {
	RegisterExtensionServer(server, p.server)
	return nil
}

func (p *grpcPlugin) GRPCClient(_ context.Context, _ *goplugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	return NewExtensionClient(conn), nil
}

// A remoteError is an error from a plugin's process. It keeps the message, and
// still matches the sentinel error, such as spider.ErrFatal, that it matched there.
type remoteError struct {
	message string
	kind    error
}

func (e remoteError) Error() string { return e.message }

func (e remoteError) Unwrap() error { return e.kind }

// IsExtensionError reports whether an error is an extension's own, and not a failure of its process.
func IsExtensionError(err error) bool {
	_, is := errors.AsType[remoteError](err)
	return is
}

// kindByCode lists the gRPC codes that an extension's own errors travel as, with the sentinel error of each.
var kindByCode = map[codes.Code]error{
	codes.Unknown: nil, codes.InvalidArgument: spider.ErrFatal, codes.FailedPrecondition: extensions.ErrUnavailable,
}

// ToStatus turns an extension's error into the gRPC status of its call.
func ToStatus(err error) error {
	if err == nil {
		return nil
	}
	for code, kind := range kindByCode {
		if kind != nil && errors.Is(err, kind) {
			return status.Error(code, validUTF8(err.Error()))
		}
	}
	return status.Error(codes.Unknown, validUTF8(err.Error()))
}

// FromStatus undoes ToStatus. It returns nil for an error that is not the
// extension's own, which means that its process or connection has failed.
func FromStatus(err error) error {
	answer, isStatus := status.FromError(err)
	kind, fromExtension := kindByCode[answer.Code()]
	if isStatus && fromExtension {
		return remoteError{message: answer.Message(), kind: kind}
	}
	return nil
}

var kindByVerdict = map[Reply_Verdict]error{
	Reply_RETRY: spider.ErrRetry, Reply_GONE: spider.ErrGone, Reply_UNAVAILABLE: extensions.ErrUnavailable,
}

// ErrorReply returns the reply of a call that failed.
func ErrorReply(err error) *Reply {
	reply := &Reply{Verdict: Reply_ERROR, Error: validUTF8(err.Error())}
	for verdict, kind := range kindByVerdict {
		if errors.Is(err, kind) {
			reply.Verdict = verdict
		}
	}
	return reply
}

// Err undoes ErrorReply.
func (r *Reply) Err() error {
	if r.Verdict == Reply_OK {
		return nil
	}
	return remoteError{r.Error, kindByVerdict[r.Verdict]}
}

// validUTF8 replaces the bytes that protobuf would refuse in a string.
func validUTF8(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// toMillis gives Unix milliseconds, or 0 for the zero time.
func toMillis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

func fromMillis(millis int64) time.Time {
	if millis == 0 {
		return time.Time{}
	}
	return time.UnixMilli(millis)
}

// Map converts each element. An empty slice gives nil.
func Map[From, To any](values []From, convert func(From) To) []To {
	if len(values) == 0 {
		return nil
	}
	converted := make([]To, len(values))
	for i, value := range values {
		converted[i] = convert(value)
	}
	return converted
}
