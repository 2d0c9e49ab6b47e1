# A real S3 server, for `make interop`. Needs micromamba.

SEAWEEDFS_VERSION := 4.18

interop-build: $(INTEROP)/seaweedfs/bin/weed
interop: export WEED := $(abspath $(INTEROP))/seaweedfs/bin/weed

$(INTEROP)/seaweedfs/bin/weed:
	$(call conda,$(INTEROP)/seaweedfs,seaweedfs=$(SEAWEEDFS_VERSION))
