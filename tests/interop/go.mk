# One Go program in several forms, by Debian's Go and by the newest. Needs micromamba.

INTEROP := $(BUILD)/interop
GO_VERSION := 1.26
GO_new := $(abspath $(INTEROP))/go/bin/go
GO_old := go
GO_FORMS := plain stripped cgo cgo-pie-stripped
GO_PROGRAMS := $(foreach go,old new,$(GO_FORMS:%=$(INTEROP)/scenes/$(go)/%))

interop-build: $(GO_PROGRAMS)

$(INTEROP)/go/bin/go:
	$(call conda,$(INTEROP)/go,go-nocgo=$(GO_VERSION))

$(GO_PROGRAMS): $(INTEROP)/scenes/%: $(wildcard tests/interop/go/*) | $(INTEROP)/go/bin/go
	cd tests/interop/go && env -u GOROOT -u CFLAGS -u LDFLAGS GOCACHE=$(abspath $(INTEROP))/go-cache \
		GOPATH=$(abspath $(INTEROP))/go-path GOTOOLCHAIN=local GOFLAGS=-buildvcs=false CC=gcc CGO_ENABLED=$(if $(findstring cgo,$*),1,0) \
		$(GO_$(*D)) build $(if $(findstring pie,$*),-buildmode=pie) \
		$(if $(findstring stripped,$*),-ldflags='-s -w') -o $(abspath $@) .
