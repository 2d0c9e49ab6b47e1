CLI_LIBS += $(call libs,yajl) -lunistring
