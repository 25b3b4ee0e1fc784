# The program that the samples' cassettes were recorded from. Its arguments are further turns.
policy=$(for i in 1 2 3 4 5 6 7 8 9 10 11 12; do printf 'Rule %s: answer briefly, and never promise a refund. ' $i; done)
messages="{\"role\":\"system\",\"content\":\"$policy\"}"
for turn in "$policy" 'And the second parcel?' "$@"; do
  messages="$messages,{\"role\":\"user\",\"content\":\"$turn\"}"
  fetch -f -H 'Retake-Scope: chat.py::test_parcel' -H 'Authorization: Bearer $OPENAI_API_KEY' \
    "$OPENAI_BASE_URL/chat/completions {\"model\":\"m\",\"messages\":[$messages]}" || exit
done
