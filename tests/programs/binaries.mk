# Programs for the tests of binaries that are out of the ordinary. Tests build the other forms.

BINARIES := $(BUILD)/tests/programs/binaries

test-build: $(addprefix $(BINARIES)/,host host.o generator names_of)

$(BINARIES)/host $(BINARIES)/generator: %: %.o
	$(CC) $< -o $@

# Never sanitized, as they map code by hand.
$(BINARIES)/host.o $(BINARIES)/generator.o: $(BINARIES)/%.o: tests/programs/binaries/%.c
	@mkdir -p $(@D)
	$(CC) -std=gnu11 $(WARNINGS) $(INCLUDES) -MD -MP -O1 -fPIE -c $< -o $@

$(BINARIES)/names_of: $(BINARIES)/names_of.o $(INTERNALS)
	$(CC) $^ $(ALL_LDFLAGS) $(PROFILER_LIBS) -o $@
