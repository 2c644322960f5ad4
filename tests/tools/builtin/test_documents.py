from tests.support import office
from tests.support.skills import one_skill


async def test_a_document_is_read_in_parts_and_only_where_fs_read_could(project):
    for name in ("work/docs/a.pdf", "work/.git/a.pdf", "work/other.pdf", "outside.pdf"):
        project.write(name, "").write_bytes(office.pdf("First page", "Second page"))
    (project.root / "work/docs/link.pdf").symlink_to(project.root / "outside.pdf")
    manifests = one_skill(
        'r: {tool: documents.read, with: {path: "{{ inputs.path }}", offset: "{{ inputs.offset }}", limit: 30}}',
        skill="inputs: {path: string, offset: integer}\noutput: '{{ steps.r }}'",
        agent="workspace: work",
        grants="[{allow: documents.read, where: {path: 'docs/**'}}]",
    )
    async with project.applied(manifests) as platform:

        def read(path, offset=0):
            return platform.run("a", skill="s", inputs={"path": path, "offset": offset})

        assert (await read("docs/a.pdf")).output == {"text": "## Page 1\n\nFirst page\n\n", "next": 23, "length": 46}
        assert (await read("docs/a.pdf", 23)).output == {
            "text": "## Page 2\n\nSecond page\n",
            "next": None,
            "length": 46,
        }
        (project.root / "work/docs/a.pdf").write_bytes(office.pdf("Changed"))
        assert "Changed" in (await read("docs/a.pdf")).output["text"]
        for path, cause in {
            "docs/link.pdf": "outside the workspace",
            ".git/a.pdf": "protected",
            "docs/../other.pdf": "denied",
            "docs/none.pdf": "docs/none.pdf: No such file",
        }.items():
            assert cause in (await read(path)).error
