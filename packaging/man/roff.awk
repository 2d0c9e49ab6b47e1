# What the man pages share. All arguments are strings.

# Text as it is typed. A line of it is never a request.
function plain(text,    parts, count, i) {
	count = split(text, parts, /\\/)
	text = parts[1]
	for (i = 2; i <= count; i++)
		text = text "\\e" parts[i]
	gsub(/-/, "\\-", text)
	gsub(/'/, "\\(aq", text)
	gsub(/~/, "\\(ti", text)
	gsub(/ë/, "\\(:e", text)
	return (text ~ /^\./ ? "\\&" : "") text
}

function bold(text) {
	return "\\fB" plain(text) "\\fR"
}

# Text with `code` in it.
function prose(text) {
	text = plain(text)
	while (sub(/`/, "\\fB", text))
		sub(/`/, "\\fR", text)
	return text
}

function begin_page(title, section, names, summary) {
	print ".TH " toupper(title) " " section " \"\" \"ringtrace " version "\" \"ringtrace manual\""
	print ".nr HY 0\n.nh\n.ad l\n.SH NAME\n" names " \\- " plain(summary)
}

function end_page(others) {
	print ".SH SEE ALSO\n" others
	print ".PP\nThe whole manual is in \\fIshare/doc/ringtrace\\fR, under the installation's prefix."
}
