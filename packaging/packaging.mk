# `make install`, `make uninstall` and `make deb`; see docs/install.md.

PREFIX ?= /usr/local
LIBDIR ?= $(prefix)/lib
# Its help is the source of ringtrace(1) and the completions. A cross build names a native one.
HELP_FROM ?= $(BUILD)/ringtrace

HEADERS := $(wildcard user/include/*.h)
API_PAGES := $(filter-out %_macros,$(HEADERS:user/include/%.h=%))
REFERENCE := $(sort $(wildcard docs/reference/*.md))
LIBRARY_FIRST := $(filter %/library.md,$(REFERENCE)) $(filter-out %/library.md,$(REFERENCE))

# All that is installed. $(1) is `install` or `uninstall`, which each give the verbs a meaning.
define everything
$(call $(1)-copy,$(TO_BIN),$(BUILD)/ringtrace,755)
$(call $(1)-copy,$(TO_LIB),$(addprefix $(BUILD)/libringtrace,.so.0 .a -reader.so.0 -reader.a \
	-profile.so -preload.so -hooks.so))
$(call $(1)-link,$(TO_LIB),libringtrace.so,libringtrace.so.0)
$(call $(1)-link,$(TO_LIB),libringtrace-reader.so,libringtrace-reader.so.0)
$(call $(1)-copy,$(TO_INCLUDE),$(HEADERS))
$(foreach name,ringtrace.pc ringtrace-reader.pc,
$(call $(1)-write,$(TO_LIB)/pkgconfig,$(name),$(configure) packaging/$(name).in))
$(foreach name,ringtrace-config.cmake ringtrace-config-version.cmake,
$(call $(1)-write,$(TO_LIB)/cmake/ringtrace,$(name),$(configure) packaging/$(name).in))
$(call $(1)-write,$(TO_SHARE)/bash-completion/completions,ringtrace,$(call completion,ringtrace.bash))
$(call $(1)-write,$(TO_SHARE)/zsh/site-functions,_ringtrace,$(call completion,ringtrace.zsh))
$(call $(1)-write,$(TO_SHARE)/man/man1,ringtrace.1,$(call roff,commands) $(from_help))
$(call $(1)-write,$(TO_SHARE)/man/man7,ringtrace.7,$(call roff,variables) $(LIBRARY_FIRST))
$(foreach page,$(API_PAGES),
$(call $(1)-write,$(TO_SHARE)/man/man3,$(page).3,$(call roff,header) user/include/$(page).h)
$(call $(1)-link,$(TO_SHARE)/man/man3,$(addsuffix .3,$(call names_in,$(page))),$(page).3))
$(call $(1)-copy,$(TO_SHARE)/doc/ringtrace,$(wildcard docs/*.md docs/*.png))
$(call $(1)-copy,$(TO_SHARE)/doc/ringtrace/reference,$(REFERENCE))
$(call $(1)-copy,$(TO_SHARE)/doc/ringtrace/examples,$(wildcard docs/examples/*.*))
endef

# The folders reach the shell as variables, so their names may hold any character.
home = $(if $(filter ~ ~/%,$(firstword $(1))),$(subst ^~,$(HOME),^$(1)),$(1))
install uninstall: export stage = $(call home,$(DESTDIR))
install uninstall: export prefix = $(call home,$(PREFIX))
install uninstall: export libdir = $(call home,$(LIBDIR))
TO_BIN := "$$stage$$prefix"/bin
TO_INCLUDE := "$$stage$$prefix"/include
TO_SHARE := "$$stage$$prefix"/share
TO_LIB := "$$stage$$libdir"

# copy FOLDER,FILES,MODE; link FOLDER,NAMES,TARGET; write FOLDER,NAME,COMMAND.
# Nothing is left in $(BUILD), where `sudo make install` would leave it to root.
install-copy = install -D -m $(or $(3),644) -t $(1) $(2)
install-link = for name in $(2); do ln -sf $(3) $(1)/$$name || exit; done
install-write = text=$$($(3)) && printf '%s\n' "$$text" | install -D -m 644 /dev/stdin $(1)/$(2)
uninstall-copy = for name in $(notdir $(2)); do rm -f $(1)/$$name || exit; done
uninstall-link = $(uninstall-copy)
uninstall-write = $(uninstall-copy)

configure = VERSION=$(VERSION) LIBS='$(strip $(LIBRARY_LIBS))' READER_LIBS='$(strip $(READER_LIBS))' \
	packaging/configure.sh
# help2man would do only the commands' page, and runs their usage lines together. No packaged tool
# makes pages from plain header comments, or completion from --help.
roff = awk -v version=$(VERSION) -v pages='$(API_PAGES)' \
	-f packaging/man/roff.awk -f packaging/man/$(1).awk
names_in = $(shell $(call roff,header) -v names=1 user/include/$(1).h)
from_help = -f packaging/help.awk -v tool=$(HELP_FROM)
completion = awk -f packaging/completion/table.awk $(from_help) packaging/completion/$(1)

define check_folders
@for folder in "$$prefix/" "$$libdir"; do case $$folder in /*) ;; *) \
	echo "PREFIX and LIBDIR must start with /, and '$${folder%/}' does not" >&2; exit 2; esac; done
endef
update_loader = [ -n "$$stage" ] || [ "$$(id -u)" != 0 ] || PATH="$$PATH:/sbin" ldconfig

.PHONY: install uninstall deb
.SILENT: install uninstall

install: all
	$(check_folders)
	$(call everything,install)
	$(update_loader)
	echo "ringtrace $(VERSION) is installed under $$stage$$prefix"
	for near in lib lib64 lib/$(MACHINE); do \
		[ ! $(TO_LIB) -ef $(TO_BIN)/../$$near ] || exit 0; done; \
	echo "to sample, ringtrace needs $$libdir in ld.so.conf or LD_LIBRARY_PATH"

uninstall:
	$(check_folders)
	[ -e $(TO_BIN)/ringtrace ] || echo "there is no "$(TO_BIN)"/ringtrace; is PREFIX right?" >&2
	$(call everything,uninstall)
	for own in $(TO_LIB)/cmake/ringtrace $(addprefix $(TO_SHARE)/doc/ringtrace/,examples reference) \
		$(TO_SHARE)/doc/ringtrace; do \
		[ ! -d "$$own" ] || rmdir --ignore-fail-on-non-empty "$$own" || exit; done
	$(update_loader)

# Debian's tools clean the tree and write beside it, so they get a copy. Ours is no parent make.
deb:
	rm -rf $(BUILD)/deb
	mkdir -p $(BUILD)/deb/ringtrace
	tar -c --exclude-vcs --exclude=./build --exclude="./$$(realpath --relative-to=. $(BUILD))" . | \
		tar -x -C $(BUILD)/deb/ringtrace
	cd $(BUILD)/deb/ringtrace && env -u MAKEFLAGS -u MAKELEVEL -u BUILD \
		dpkg-buildpackage --build=binary --no-sign
	rm -rf $(BUILD)/deb/ringtrace
