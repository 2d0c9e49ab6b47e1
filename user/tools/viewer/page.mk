# The page of `convert --format html` is put together here, and embedded by page.c.

TSC ?= tsc
PAGE := $(BUILD)/user/tools/viewer
PAGE_SCRIPTS := $(sort $(wildcard user/tools/viewer/script/*.js))

# The page's policy admits an element by the hash of its text, which starts with a line break.
policy_hash = $$({ echo; cat $(1); } | sha256sum | cut -c -64 | \
	tr a-f A-F | basenc -d --base16 | base64)

$(PAGE)/whole.js: $(PAGE_SCRIPTS)
	@mkdir -p $(@D)
	{ echo '"use strict";'; cat $^; } > $@

$(PAGE)/whole.html: user/tools/viewer/page.html user/tools/viewer/page.css $(PAGE)/whole.js
	sed -e "s|@STYLE_HASH@|$(call policy_hash,user/tools/viewer/page.css)|" \
		-e "s|@SCRIPT_HASH@|$(call policy_hash,$(PAGE)/whole.js)|" \
		-e '/^@STYLE@$$/r user/tools/viewer/page.css' -e '/^@SCRIPT@$$/r $(PAGE)/whole.js' \
		-e '/^@[A-Z]*@$$/d' $< > $@

$(PAGE)/page.o: $(PAGE)/whole.html
$(PAGE)/page.o: ALL_CFLAGS += -Wa,-I$(BUILD)

.PHONY: lint-page

lint: $(if $(filter $(or $(L),%),$(PAGE_SCRIPTS)),lint-page)

lint-page:
	@$(TSC) --project user/tools/viewer/script
