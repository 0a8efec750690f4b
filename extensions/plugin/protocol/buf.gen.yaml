# Run by `go generate`. It needs buf, protoc, protoc-gen-go and protoc-gen-go-grpc.
version: v2
plugins:
  - local: protoc-gen-go
    out: .
    opt: paths=source_relative
  - local: protoc-gen-go-grpc
    out: .
    opt: paths=source_relative
  # Use protoc 3.21: what it writes runs on every protobuf from 3.20 on.
  - protoc_builtin: python
    out: ../../python/recrawl
  - protoc_builtin: pyi
    out: ../../python/recrawl
