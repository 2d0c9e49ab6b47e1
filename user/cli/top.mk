CLI_LIBS += $(call libs,ncursesw)
