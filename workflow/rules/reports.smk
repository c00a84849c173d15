use rule list_images as report with:
    output:
        page=report(
            PLAN.results / "{job}" / "report.html",
            caption="../report/page.rst",
            category="{job}",
        ),
        summary=report(
            PLAN.results / "{job}" / "summary.csv",
            caption="../report/summary.rst",
            category="{job}",
        ),
        provenance=report(
            PLAN.results / "{job}" / "provenance.json",
            caption="../report/provenance.rst",
            category="{job}",
        ),
        figures=report(
            directory(PLAN.results / "{job}" / "figures"),
            patterns=["{name}.png"],
            caption="../report/figure.rst",
            category="{job}",
            subcategory="Figures",
        ),
        tables=report(
            directory(PLAN.results / "{job}" / "tables"),
            patterns=["{name}.csv"],
            caption="../report/table.rst",
            category="{job}",
            subcategory="Tables",
        ),
