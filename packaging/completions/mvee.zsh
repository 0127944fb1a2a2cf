#compdef mvee
# Takes commands and options from mvee's own help, so it cannot fall behind.
local separator=${words[(i)--]}
if ((separator < CURRENT)); then
    shift $separator words
    ((CURRENT -= separator))
    _normal
elif ((CURRENT == 2)); then
    compadd -- $($words[1] --help | sed -n 's/^  \([a-z][a-z]*\) .*/\1/p')
elif [[ $PREFIX == -* ]]; then
    compadd -- $($words[1] $words[2] --help 2>&1 | grep -o -- '--[a-z][a-z-]*')
else
    _files
fi
