# libringtrace-reader is apart from libringtrace, which must load nothing but libc and liburing.

READER_SONAME := libringtrace-reader.so.0
READER_LIBRARY := $(BASE) $(call folders,nettrace/read user/trace/reader)
READER_LIBS = $(call libs,libzstd)

# What runs for each event has no time for a frame, and the row decoder needs every register.
$(addprefix $(BUILD)/,nettrace/read/rows.o nettrace/read/events.o user/trace/reader/interface.o): \
	ALL_CFLAGS += -fomit-frame-pointer

all: $(BUILD)/libringtrace-reader.so $(BUILD)/libringtrace-reader.a

$(BUILD)/$(READER_SONAME): $(READER_LIBRARY) user/trace/reader/ringtrace-reader.map
	$(CC) -shared $(READER_LIBRARY) -Wl,-soname,$(READER_SONAME) \
		-Wl,--version-script,user/trace/reader/ringtrace-reader.map $(ALL_LDFLAGS) $(READER_LIBS) -o $@

$(BUILD)/libringtrace-reader.so: $(BUILD)/$(READER_SONAME)
	ln -sf $(READER_SONAME) $@

$(BUILD)/libringtrace-reader.a: $(READER_LIBRARY)
