# As for emit.o: the hot path needs the register.
$(BUILD)/user/events/span.o: ALL_CFLAGS += -fomit-frame-pointer
