# With -fexceptions the cleanup of RT_GUARD would need libgcc_s, and would unlock what is not held
# when a callback of the program throws.
$(LIBRARY): ALL_CFLAGS += -fno-exceptions
