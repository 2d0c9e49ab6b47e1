# `record` and `ps` look for sockets among the processes of a scope, which the profiler can list.
$(BUILD)/ringtrace: $(call objects,user/profiler/processes/members.c user/profiler/processes/proc.c)
