# As for emit.o: the hot path needs the register.
$(call objects,user/spans/start.c user/spans/stop.c): ALL_CFLAGS += -fomit-frame-pointer
