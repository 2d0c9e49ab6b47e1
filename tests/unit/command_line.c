// SPDX-License-Identifier: MIT
#include "user/base/command_line.h"

#include <stdlib.h>
#include <string.h>

#include "tests/unit/suite.h"

#define SUITE "command_line"

TEST(only_the_program_and_its_script_are_kept)
{
	static const char *const cases[][2] = {
		{ "", "" },
		{ "./shop --password=secret", "./shop" },
		{ "mysql secret", "mysql" },
		{ "node2vec secret", "node2vec" },
		{ "env KEY=secret python3 app.py", "env" },
		{ "'postgres: user secret' ''", "postgres:" },
		{ "'/bin/a(1)' secret", "'/bin/a(1)'" },
		{ "/usr/bin/python3.11 app.py secret", "/usr/bin/python3.11 app.py" },
		{ "python3 -uB -X secret -Wsecret 'it'\\''s mine.py' secret",
		  "python3 'it'\\''s mine.py'" },
		{ "python3 -m http.server secret", "python3 -m http.server" },
		{ "python3 -c secret app.py", "python3" },
		{ "python3 -uc secret", "python3" },
		{ "python3 - secret", "python3" },
		{ "python3 --unknown secret.py app.py", "python3" },
		{ "python3 -m", "python3" },
		{ "sh -c 'secret a.sh' a.sh", "sh" },
		{ "bash -euo secret run.sh secret", "bash run.sh" },
		{ "bash -s secret", "bash" },
		{ "bash +o secret run.sh", "bash" },
		{ "perl -we secret", "perl" },
		{ "ruby -e secret", "ruby" },
		{ "php -d a=secret -f a.php secret", "php -f a.php" },
		{ "php -r secret", "php" },
		{ "node -r secret.js --max-old-space-size=64 app.js secret", "node app.js" },
		{ "node --eval=1 secret", "node" },
		{ "node -p secret", "node" },
		{ "dotnet App.dll secret", "dotnet App.dll" },
		{ "dotnet exec --depsfile secret.dll App.dll", "dotnet App.dll" },
		{ "dotnet nuget push -k secret.dll", "dotnet" },
		{ "java -Xmx1g '-Dkey=a secret' -jar x.jar secret", "java -jar x.jar" },
		{ "java -cp secret.jar com.acme.Main secret", "java com.acme.Main" },
	};

	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		char *line = strdup(cases[i][0]);

		rt_command_strip(line);
		ck_assert_str_eq(line, cases[i][1]);
		free(line);
	}
}
