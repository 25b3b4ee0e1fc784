package protobuf

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"

	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/retake/retake/internal/leaf/jsonval"
)

// FromJSON is the inverse of [ToJSON]. The JSON may have been edited.
func FromJSON(text []byte) ([]byte, error) {
	if !jsonval.Valid(text) || jsonval.DeeperThan(text, 4*maxDepth) {
		return nil, errors.New("it is not JSON, or is nested too deeply")
	}
	return encodeMessage(gjson.ParseBytes(text))
}

func encodeMessage(object gjson.Result) (out []byte, err error) {
	if !object.IsObject() {
		return nil, fmt.Errorf("%.40s is no message, number or text", object.Raw)
	}
	object.ForEach(func(name, member gjson.Result) bool {
		number, numberErr := strconv.ParseInt(name.Str, 10, 32)
		if numberErr != nil || !protowire.Number(number).IsValid() {
			err = fmt.Errorf("%.40q is no field's number", name.Str)
			return false
		}
		items := []gjson.Result{member}
		if member.IsArray() {
			items = member.Array()
		}
		for i := 0; i < len(items) && err == nil; i++ {
			out, err = appendField(out, protowire.Number(number), items[i])
		}
		return err == nil
	})
	return out, err
}

func appendField(out []byte, number protowire.Number, v gjson.Result) (_ []byte, err error) {
	var content []byte
	switch {
	case v.Type == gjson.Number:
		n, err := strconv.ParseUint(v.Raw, 10, 64)
		return protowire.AppendVarint(protowire.AppendTag(out, number, protowire.VarintType), n), err
	case v.Type == gjson.String:
		content = []byte(v.Str)
	case v.Get("fixed32").Exists():
		n, err := strconv.ParseUint(v.Get("fixed32").Raw, 10, 32)
		return protowire.AppendFixed32(protowire.AppendTag(out, number, protowire.Fixed32Type), uint32(n)), err
	case v.Get("fixed64").Exists():
		n, err := strconv.ParseUint(v.Get("fixed64").Raw, 10, 64)
		return protowire.AppendFixed64(protowire.AppendTag(out, number, protowire.Fixed64Type), n), err
	case v.Get("base64").Exists():
		content, err = base64.StdEncoding.DecodeString(v.Get("base64").Str)
	default:
		content, err = encodeMessage(v)
	}
	return protowire.AppendBytes(protowire.AppendTag(out, number, protowire.BytesType), content), err
}
