# The oldest libraries that the build takes, which are Debian 12's.

VERSIONS := $(BUILD)/versions

$(ENGINE): | $(VERSIONS)/liburing@2.3
$(PROFILER): | $(addprefix $(VERSIONS)/,libbpf@1.1 libdw@0.188 libelf@0.188)
$(call folders,user/tools/upload): | $(VERSIONS)/libcurl@7.88
$(call folders,user/tools/collector): | $(VERSIONS)/libmicrohttpd@0.9.75

$(VERSIONS)/%:
	@set -- $(subst @, ,$*); $(PKG_CONFIG) --atleast-version=$$2 $$1 || \
		{ echo "ringtrace needs $$1 $$2 or later, with its development files" >&2; exit 1; }
	@mkdir -p $(@D) && touch $@
