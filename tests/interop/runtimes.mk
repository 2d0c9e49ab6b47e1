# The real dotnet-gcdump, which takes a heap graph from the small runtime of the tests.

DOTNET_GCDUMP_VERSION := 10.0.750501
GCDUMP := $(INTEROP)/dotnet-gcdump-$(DOTNET_GCDUMP_VERSION)/dotnet-gcdump

interop-build: $(GCDUMP)
interop: export DOTNET_GCDUMP := $(abspath $(GCDUMP))

$(GCDUMP):
	$(DOTNET) tool install dotnet-gcdump --version $(DOTNET_GCDUMP_VERSION) --tool-path $(@D)
