package explain

import (
	"regexp"
	"strings"
)

var plainWord = regexp.MustCompile(`^[\w.+-]+$`)

// shellWord quotes a name that the schema does not restrict, for a command that people paste.
func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// ApproveCommand returns the command that lets a version into a wave.
func ApproveCommand(class, wave, version string) string {
	return "kubectl stagger approve " + class + " --wave " + shellWord(wave) + " --version " + shellWord(version)
}

// RetryCommand returns the command that tries a halted or failed version of a class again.
func RetryCommand(class, version string) string {
	return "kubectl stagger retry --class " + shellWord(class) + " --version " + shellWord(version)
}
