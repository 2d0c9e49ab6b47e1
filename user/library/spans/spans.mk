# As for emit.o: the hot path needs the register.
$(call objects,user/library/spans/start.c user/library/spans/stop.c): ALL_CFLAGS += -fomit-frame-pointer
