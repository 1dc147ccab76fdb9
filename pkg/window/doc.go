// Package window decides whether something may happen now, from allow and deny windows.
//
// A window is active on [start, start+duration), in elapsed time, for each start of a cron
// schedule, or once between two instants. Occurrences that touch merge. In a [Set], an active deny
// closes, and if there is any allow, one must be active. An empty set is open.
//
// A schedule has five fields: minute, hour, day, month and weekday. Day and weekday are ORed where
// both are restricted. Steps (0/15), names, weekday 7 and @daily and its kin work, and so do the
// weekday TUE#2 (the month's second Tuesday) and the day L (its last), each alone in its field and
// with * in the other.
//
// A start that a clock change skips happens when the gap ends. One that comes twice happens once,
// unless the hour field is * or */n. Zone data is compiled in.
//
// Times have a resolution of one second. Nothing here reads a clock, and parsed windows are safe
// for concurrent use.
package window
