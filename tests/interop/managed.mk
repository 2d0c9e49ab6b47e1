# The .NET program that our own client records.

interop-build: $(INTEROP)/managed/Managed.dll

$(INTEROP)/managed/Managed.dll: $(wildcard tests/interop/managed/*.cs*)
	$(DOTNET) build tests/interop/managed --disable-build-servers --verbosity quiet \
		--artifacts-path $(@D)-build --output $(@D)
	@touch $@
