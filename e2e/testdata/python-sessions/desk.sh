echo ready
while read -r call; do
  echo '{"jsonrpc":"2.0","id":1,"result":'$$'}'
done
