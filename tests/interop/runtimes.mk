# The real dotnet-gcdump, which takes a heap graph from the small runtime of the tests.

DOTNET_GCDUMP_VERSION := 10.0.750501
export DOTNET_GCDUMP := $(INTEROP)/dotnet-gcdump-$(DOTNET_GCDUMP_VERSION)/dotnet-gcdump

interop-build: $(DOTNET_GCDUMP)

$(DOTNET_GCDUMP):
	$(DOTNET) tool install dotnet-gcdump --version $(DOTNET_GCDUMP_VERSION) --tool-path $(@D)
