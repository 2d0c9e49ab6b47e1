CLI_LIBS += $(call libs,libcurl)
$(BUILD)/ringtrace: $(call objects,user/upload/*.c)
