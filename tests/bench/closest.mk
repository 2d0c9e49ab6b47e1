# What the rows of closest.py need: Quill and Tracy's client, through micromamba.

PEERS := $(abspath $(BUILD))/peers
PEER_FLAGS := -DTRACY_ENABLE -isystem $(PEERS)/include -isystem $(PEERS)/include/tracy
PEER_PROGRAMS := $(addprefix $(BUILD)/tests/bench/,with_quill with_tracy)

bench: $(if $(call on_path,micromamba),$(PEER_PROGRAMS))

$(PEERS)/include/quill:
	$(call conda,$(PEERS),quill=7.3.0 tracy-profiler-client=0.13.1)

$(PEER_PROGRAMS): $(BUILD)/%: %.cpp $(BUILD)/tests/bench/load.o | $(PEERS)/include/quill
	$(CXX) -std=c++17 $(WARNINGS) -I. $(PEER_FLAGS) $(CXXFLAGS) -DNDEBUG $^ $(ALL_LDFLAGS) $(LDLIBS) -o $@

$(BUILD)/tests/bench/with_tracy: LDLIBS += -L$(PEERS)/lib -Wl,-rpath,$(PEERS)/lib -lTracyClient

$(PEER_PROGRAMS:$(BUILD)/%=tidy/%.cpp): INCLUDES += $(PEER_FLAGS)
$(PEER_PROGRAMS:$(BUILD)/%=tidy/%.cpp): | $(PEERS)/include/quill
