package testenv

import (
	"path/filepath"
	"testing"
)

// RabbitMQ starts a broker.
func RabbitMQ(t testing.TB) *Server {
	t.Helper()
	const install = "micromamba install -c conda-forge rabbitmq-server"
	program := Program(t, "rabbitmq-server", install)
	// Erlang would otherwise start a port mapper that outlives the test.
	mapper, mapperPort := newServer(t)
	mapper.run(Program(t, "epmd", install), "-address", "127.0.0.1", "-port", mapperPort)
	s, port := newServer(t)
	s.URI = "amqp://guest:guest@" + s.Address + "/"
	s.run("env", "HOME="+s.dir, "ERL_EPMD_PORT="+mapperPort, "RABBITMQ_NODENAME=test@localhost", "RABBITMQ_NODE_IP_ADDRESS=127.0.0.1",
		"RABBITMQ_NODE_PORT="+port, "RABBITMQ_DIST_PORT="+FreePort(t), "RABBITMQ_MNESIA_BASE="+s.dir, "RABBITMQ_LOG_BASE="+s.dir,
		"RABBITMQ_ENABLED_PLUGINS_FILE="+filepath.Join(s.dir, "plugins"),
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=-start_epmd false -kernel inet_dist_use_interface {127,0,0,1} +S 1:1", program)
	return s
}

// S3 starts SeaweedFS, which takes the keys "key" and "secret". It may listen a moment before it can store anything.
func S3(t testing.TB) *Server {
	t.Helper()
	program := Program(t, "weed", "micromamba install -c conda-forge seaweedfs")
	s, port := newServer(t)
	s.URI = "http://" + s.Address
	args := []string{
		"env", "AWS_ACCESS_KEY_ID=key", "AWS_SECRET_ACCESS_KEY=secret", program, "server", "-dir=" + s.dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1",
		"-s3", "-s3.port=" + port, "-s3.port.grpc=" + FreePort(t), "-s3.port.iceberg=0",
		"-master.telemetry=false", "-master.volumeSizeLimitMB=64",
	}
	for _, part := range []string{"master", "volume", "filer"} {
		args = append(args, "-"+part+".port="+FreePort(t), "-"+part+".port.grpc="+FreePort(t))
	}
	s.run(args...)
	return s
}
