# `record` and `ps` look for sockets among the processes of a scope, which the profiler can list.
$(BUILD)/ringtrace: $(call objects,user/profiler/members.c user/profiler/proc.c user/profiler/host.c)
