/* SPDX-License-Identifier: MIT */
/* Shortens a name for a table or a graph, where template arguments would hide its method. */
#pragma once

#define RT_SHORT_NAME_SIZE 1024

/*
 * A name of over 80 bytes has std::string by that name, and "<...>" for as many levels of template
 * arguments as it takes, innermost first. Returns @name or @text.
 */
const char *rt_shorten_name(const char *name, char text[RT_SHORT_NAME_SIZE]);
/* The result lasts to the end of the block. */
#define rt_short_name(name) rt_shorten_name(name, (char[RT_SHORT_NAME_SIZE]){ 0 })
