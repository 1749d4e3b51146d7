package pattern

import (
	"strings"
	"testing"
)

var (
	files  = Scope{Server: "my files", Renamed: map[string]string{"save": "put_file"}}
	orders = Scope{Server: "shop", Service: true}
)

func TestEverySpellingMatches(t *testing.T) {
	for _, c := range []struct {
		scope         Scope
		pattern, name string
		want          bool
	}{
		{files, "write_file", "Write_File ", true},
		{files, "my_files__write_file", "write_file", true},
		{files, "mcp__team__my_files__write_*", "write_file", true},
		{files, "*__write_file", "write_file", true},
		{files, "my_files__a_b" + Hash("my files", "a.b"), "a.b", true},
		{files, "my_files__a_b" + Hash("other", "a.b"), "a.b", false},
		{files, "other__write_file", "write_file", false},
		{files, "my_files*", "write_file", false},
		{files, "file", "write_file", false},
		{files, "put_*", "save", true},
		{files, "save", "save", true},
		{orders, "Orders_Delete*", "shop_v1_Orders_DeleteOrder", true},
		{orders, "Orders_Delete", "Orders_Delete-0123456789ab", true},
		{orders, "shop__Orders_Delete", "shop_v2_Orders_Delete", true},
		{orders, "shop_v1_Orders_Delete*", "Orders_DeleteOrder", true},
		{orders, "shop_v1_Orders_Delete*", "shop_v2_Orders_DeleteOrder", false},
		{orders, "*-delete", "Orders_Get", false},
		{orders, "Watch", "Health_Watch", true},
		{orders, "Orders_Delete", "Orders_DeleteAll", false},
		{orders, "Orders_*", "Carts_Get", false},
		{orders, "Orders_*_x", "Carts_Get_x", false},
	} {
		if got := New(c.pattern).Match(c.scope, c.name); got != c.want {
			t.Errorf("%q and %q: got %v", c.pattern, c.name, got)
		}
	}
}

func TestAPatternMayNameMethods(t *testing.T) {
	scope := Scope{Service: true, Methods: map[string]string{"Orders_Delete": "shop.v1.Orders/Delete"}}
	for want, patterns := range map[string]string{
		"matches": "shop.v1.Orders/Delete /shop.v1.Orders/* shop.v1.orders.del* shop.v1.Orders shop.v1.* shop.v1/* shop.v1.*.Delete* Orders/Delete */Delete shop_v1_*",
		"near":    "shop.v1.Orders/Delte* shop.v1.Ordres/* shpo.v1.Orders/Delete",
		"other":   "shop.v1.Orders/Get* shop.v1.Carts/* bank.* shop.v2.* *.admin.* bank.*/Delete* shop_v2_* *shop*",
	} {
		for text := range strings.FieldsSeq(patterns) {
			got := "matches"
			for _, miss := range New(text).Unmatched(scope, []string{"Orders_Delete"}) {
				got = map[bool]string{true: "near", false: "other"}[miss.Near != nil]
			}
			if got != want {
				t.Errorf("%s: got %s, want %s", text, got, want)
			}
		}
	}
}

func TestWhatAPatternNearlyNames(t *testing.T) {
	names := strings.Fields("charge refund write_file read_file deleteUser get_user fill_form dropdown pay save")
	for pattern, want := range map[string]string{
		"chrage": "charge", "charg": "charge", "chrage*": "charge", "pya": "pay", "writeFile": "write_file", "wirte_*": "write_file",
		"delete_*": "deleteUser", "delte*": "deleteUser", "my_files.charge": "charge", "mcp_my_files_charge": "charge",
		"my_flies__charge": "charge", "my_files__chrage": "charge", "put_flie": "save",
		"set_*": "", "kill*": "", "drop_*": "", "my_files_*": "", "destroy*": "", "edit_file": "", "other__charge": "",
	} {
		misses := New(pattern, "refund").Unmatched(files, names)
		if len(misses) != 1 || strings.Join(misses[0].Near, " ") != want {
			t.Errorf("%q: got %+v, want %q", pattern, misses, want)
		}
	}
	misses := New("Orders_Dleete*").Unmatched(orders, []string{"shop_v1_Orders_DeleteOrder", "shop_v1_Orders_GetOrder"})
	if got := misses[0].Describe("a rule", "tool"); got != `a rule has "Orders_Dleete*", which matches no tool; did you mean "shop_v1_Orders_DeleteOrder"?` {
		t.Error(got)
	}
}

func TestOnlyAFinalStarOfAGrantCrossesASlash(t *testing.T) {
	for text, want := range map[string]bool{
		"https://a.example.com/x/y?z": true, "https://a.b.example.com/": true, "https://other.net/.example.com/": false,
		"https://other.net?.example.com/": false, "https://other.net#.example.com/": false, `https://other.net\.example.com/`: false,
	} {
		if got := Grants("https://*.example.com/*", text); got != want {
			t.Errorf("%s: got %v", text, got)
		}
	}
	if !Grants("*", "a/b") || Grants("*.md", "a/b.md") || Grants("*a*", "b/a") || Grants("a", "A") {
		t.Error("a pattern with no slash is matched wrongly")
	}
}
