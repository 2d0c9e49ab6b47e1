# As for emit.o: the hot path needs the register.
$(BUILD)/user/spans/span.o: ALL_CFLAGS += -fomit-frame-pointer
