# A real S3 server, for `make interop`. Needs micromamba.

SEAWEEDFS_VERSION := 4.18

interop-build: $(INTEROP)/seaweedfs/bin/weed
interop: export WEED := $(abspath $(INTEROP))/seaweedfs/bin/weed

$(INTEROP)/seaweedfs/bin/weed:
	micromamba create --quiet --yes --prefix $(abspath $(INTEROP))/seaweedfs --override-channels \
		--channel conda-forge seaweedfs=$(SEAWEEDFS_VERSION)
