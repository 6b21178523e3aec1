package judge

import "testing"

func TestReplacingAFileAsksAsDeletingItDoes(t *testing.T) {
	play(t, map[string]scene{"files": {`mkdir -p docs/src new/src lone; touch empty; ln -s b.md link; ln -s docs shelf
		for f in a.md b.md docs/a.md docs/src/a.go new/src/b.go lone/c.txt; do echo text > $f; done`, `
		rehearse ask overwrite mv a.md b.md
		rehearse ask overwrite mv -n -f a.md b.md
		rehearse ask overwrite mv a.md docs
		rehearse ask overwrite mv a.md shelf
		rehearse ask overwrite mv -t docs b.md a.md
		rehearse ask overwrite mv *.md docs/
		rehearse ask overwrite mv lone/* b.md
		rehearse ask overwrite cp a.md b.md
		rehearse ask overwrite cp /dev/null b.md
		rehearse ask overwrite cp a.md link
		rehearse ask overwrite cp -r src docs
		rehearse ask overwrite cp -a src/. docs/src
		rehearse ask overwrite cp -rT src docs/src
		rehearse ask overwrite cp -r s*c docs
		rehearse ask overwrite touch lone/a.md; cp lone/*.md docs
		rehearse ask overwrite cd docs && cp ../a.md .
		rehearse ask overwrite ln -f a.md b.md
		rehearse ask overwrite ln -sf a.md b.md
		rehearse ask overwrite echo x > b.md
		rehearse ask overwrite > b.md
		rehearse ask overwrite ls >| link
		rehearse ask overwrite ls &> b.md
		rehearse ask overwrite { ls; } 2> b.md
		rehearse ask overwrite ls | tee b.md
		rehearse ask overwrite ls | tee *.md
		rehearse ask overwrite find docs -name a.md -exec tee {} +
		rehearse ask overwrite sort -o b.md a.md
		rehearse ask overwrite uniq a.md b.md
		rehearse ask overwrite sed -n 'w b.md' a.md
		rehearse ask overwrite tar czf b.md src
		rehearse ask overwrite git diff --output=b.md
		rehearse ask overwrite mv a.md c.md && mv b.md c.md
		rehearse ask overwrite mv a.md c.md && echo x > c.md
		rehearse ask overwrite for f in *.md; do mv "$f" c.md; done
		rehearse ask delete truncate -s 0 b.md
		rehearse ask unknown_effect install a.md docs
		rehearse allow edit_accepted mv a.md c.md
		rehearse allow edit_accepted mv b.md docs
		rehearse allow edit_accepted mv -n a.md b.md
		rehearse allow edit_accepted mkdir out && mv *.md out
		rehearse allow edit_accepted cp -n a.md b.md; cp *.md lone; cp -r src new
		rehearse allow edit_accepted ln -s a.md b.md
		rehearse allow edit_accepted ln -sf a.md link
		rehearse allow edit_accepted echo x >> b.md; ls | tee -a b.md; sed -i s/a/b/ b.md; touch b.md
		rehearse allow edit_accepted echo x > empty; echo x > fresh; echo y > fresh; ls > /dev/null 2>&1`}})
}
