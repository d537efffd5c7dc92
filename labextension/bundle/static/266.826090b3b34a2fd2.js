"use strict";(self.rspackChunkctx_kernel=self.rspackChunkctx_kernel||[]).push([[266],{33(t,o,e){var r=e(601),a=e.n(r),i=e(314),n=(e.n(i))()(a());n.push([t.id,`/* What is added to the notebook's cells. The marks are also used in the list of outputs. */

.ctx-Mark {
  flex: none;
  color: var(--jp-ui-font-color2);
  line-height: 0;
}
.ctx-Mark svg {
  width: 14px;
  height: 14px;
}
.ctx-Mark:is(
  [data-state="whole"],
  [data-state="previewed"],
  [data-state="partial"],
  [data-state="pinned"],
  [data-state="waiting"]
) {
  color: var(--jp-brand-color1);
}
.ctx-Mark[data-state="private"] {
  color: var(--jp-warn-color0);
}
.ctx-Mark[data-state="pending"] {
  color: var(--jp-error-color1);
}

.ctx-CellMark {
  position: absolute;
  top: 12px;
  left: 14px;
  z-index: 1;
}

/* The kernel hides this button, since it works only with this extension. */
.jp-Notebook .ctx-AskAnew {
  /* biome-ignore lint/complexity/noImportantStyles: it must win over an inline style */
  display: inline !important;
  padding: 1px 8px;
  border: 1px solid var(--jp-border-color1);
  border-radius: 3px;
  background: var(--jp-layout-color2);
  color: var(--jp-ui-font-color1);
  font: inherit;
  cursor: pointer;
}

.jp-Notebook .ctx-AskAnewHint {
  display: none;
}

.ctx-AnswerBanner {
  margin: 6px 0 0 calc(var(--jp-cell-prompt-width) + var(--jp-cell-collapser-width));
  padding: 4px 10px;
  border-left: 3px solid var(--jp-warn-color1);
  color: var(--jp-content-font-color1);
}

.ctx-CellFooter {
  display: flex;
  gap: 8px;
  align-items: baseline;
  margin-left: calc(var(--jp-cell-prompt-width) + var(--jp-cell-collapser-width) - 4px);
  font-size: var(--jp-ui-font-size1);
}

/* A narrow window puts the count above the cell, where the mark would be. */
@media (width <= 760px) {
  .ctx-CellMark {
    top: 8px;
    right: 12px;
    left: auto;
  }
}

.ctx-Prompt .jp-InputArea-editor .cm-content {
  flex-shrink: 1;
  white-space: break-spaces;
  overflow-wrap: anywhere;
}

.ctx-CellQuestion {
  position: relative;
  margin: 4px 0 4px calc(var(--jp-cell-prompt-width) + var(--jp-cell-collapser-width));
}
.ctx-CellQuestion > span {
  position: absolute;
  bottom: 12px;
  width: 100%;
  height: 1px;
}
/* A question whose cell is out of view. */
.lm-Widget.ctx-Dock {
  position: absolute;
  inset: 44px 24px auto;
  z-index: 10;
  border: 1px solid var(--jp-warn-color1);
  background: var(--jp-layout-color1);
  box-shadow: var(--jp-elevation-z6);
  color: var(--jp-ui-font-color1);
  font-size: var(--jp-ui-font-size1);
}
.lm-Widget.ctx-Dock.ctx-mod-below {
  inset: auto 24px 12px;
}
.ctx-Dock-title {
  display: flex;
  align-items: baseline;
  justify-content: space-between;
  padding: 4px 10px;
  font-weight: 600;
}
.ctx-Dock .ctx-Ask {
  border: none;
}
.ctx-Dock :is(pre, textarea) {
  max-height: 30vh;
  overflow: auto;
}
.ctx-Ask {
  padding: 6px 10px;
  border-left: 3px solid var(--jp-warn-color1);
  background: color-mix(in srgb, var(--jp-layout-color2) 50%, transparent);
  color: var(--jp-ui-font-color1);
  font-size: var(--jp-ui-font-size1);
}
.ctx-Ask :is(pre, textarea) {
  box-sizing: border-box;
  width: 100%;
  margin: 2px 0 8px;
  padding: 4px 6px;
  border: 1px solid var(--jp-border-color2);
  background: var(--jp-layout-color0);
  color: var(--jp-content-font-color1);
  font-family: var(--jp-code-font-family);
  font-size: var(--jp-code-font-size);
  white-space: pre-wrap;
  overflow-wrap: anywhere;
}
.ctx-Ask [data-line="title"] {
  color: var(--jp-ui-font-color2);
}
.ctx-Ask [data-line="added"] {
  background: color-mix(in srgb, var(--jp-success-color1) 18%, transparent);
}
.ctx-Ask [data-line="removed"] {
  background: color-mix(in srgb, var(--jp-error-color1) 15%, transparent);
}
.ctx-Ask-row {
  display: flex;
  flex-wrap: wrap;
  gap: 6px;
  align-items: center;
}
.ctx-Ask-row :is(button, input).jp-mod-styled {
  height: 26px;
  font-size: inherit;
  line-height: 24px;
  letter-spacing: 0;
}
.ctx-Ask-row button {
  cursor: pointer;
}
.ctx-Ask-row button.ctx-mod-plain {
  border: 1px solid var(--jp-border-color1);
  background: var(--jp-layout-color1);
  color: inherit;
}
.ctx-Ask-row input {
  flex: 1 1 240px;
}
`,""]),e.d(o,{},{A:n})},391(t,o,e){var r=e(601),a=e.n(r),i=e(314),n=(e.n(i))()(a());n.push([t.id,`/* The Context tab's controls, meter and chart. */

.ctx-Controls {
  display: flex;
  align-items: center;
  height: 30px;
  padding: 0 10px 0 4px;
  border-bottom: var(--jp-border-width) solid var(--jp-border-color2);
}
.ctx-Controls .jp-ToolbarButtonComponent {
  height: 24px;
}
.ctx-Controls .jp-ToolbarButtonComponent-label {
  margin-left: 4px;
}

.ctx-Gauge {
  padding: 8px 10px;
}
.ctx-Gauge-size {
  margin: 0 0 6px;
  color: var(--jp-ui-font-color2);
}
.ctx-Gauge-size strong {
  color: var(--jp-ui-font-color0);
  font-size: var(--jp-ui-font-size3);
  font-weight: 500;
}
.ctx-Gauge-bar {
  position: relative;
  display: flex;
  height: 12px;
  background: var(--jp-layout-color2);
}
.ctx-Gauge-bar span {
  transition: width 0.3s;
}
.ctx-Gauge-bar i {
  position: absolute;
  top: -3px;
  bottom: -3px;
  border-left: 2px solid var(--jp-ui-font-color1);
}
.ctx-Gauge-threshold {
  margin: 4px 0 0;
  color: var(--jp-ui-font-color2);
  font-size: var(--jp-ui-font-size0);
  text-align: right;
}

.ctx-Gauge [data-kind] {
  background: var(--jp-layout-color2);
}
.ctx-Gauge [data-kind="system and tools"] {
  background: var(--jp-layout-color4);
}
.ctx-Gauge [data-kind="memory"] {
  background: var(--jp-mirror-editor-operator-color);
}
.ctx-Gauge [data-kind="conversation"] {
  background: var(--jp-accent-color1);
}
.ctx-Gauge [data-kind="outputs"] {
  background: var(--jp-brand-color1);
}
.ctx-Gauge [data-kind="plots"] {
  background: var(--jp-warn-color1);
}

.ctx-Facts {
  margin: 8px 0 0;
  line-height: 19px;
}
.ctx-Facts div {
  display: flex;
  gap: 8px;
  justify-content: space-between;
}
.ctx-Facts dt {
  color: var(--jp-ui-font-color2);
  white-space: nowrap;
}
.ctx-Facts dd {
  margin: 0;
  overflow: hidden;
  font-variant-numeric: tabular-nums;
  text-overflow: ellipsis;
  white-space: nowrap;
}
.ctx-Legend {
  margin-top: 2px;
}
.ctx-Legend span {
  display: inline-block;
  width: 9px;
  height: 9px;
  margin-right: 6px;
  border-radius: 2px;
}
.ctx-Legend dt {
  color: inherit;
}

.ctx-Chart {
  margin: 0;
  padding: 8px 10px 0;
}
.ctx-Chart-plot {
  position: relative;
  display: flex;
  height: 56px;
  border-bottom: var(--jp-border-width) solid var(--jp-border-color1);
}
.ctx-Chart-plot div {
  display: flex;
  align-items: end;
}
.ctx-Chart-plot div:hover {
  background: var(--jp-layout-color2);
}
.ctx-Chart-plot span {
  display: flex;
  flex: 1;
  align-items: start;
  justify-content: center;
  min-width: 0;
  margin-right: 1px;
  background: color-mix(in srgb, var(--jp-brand-color1) 65%, transparent);
}
.ctx-Chart [data-event] {
  display: inline-block;
  flex: none;
  width: 7px;
  height: 7px;
  background: var(--jp-warn-color1);
}
.ctx-Chart-plot [data-event] {
  margin-top: -10px;
}
.ctx-Chart [data-event="cleared"] {
  border-radius: 50%;
  background: var(--jp-accent-color1);
}
.ctx-Chart [data-event="compacted"] {
  clip-path: polygon(0 0, 100% 0, 50% 100%);
}
.ctx-Chart [data-event="undone"] {
  background: var(--jp-ui-font-color2);
  clip-path: polygon(0 100%, 100% 100%, 50% 0);
}
.ctx-Chart hr {
  position: absolute;
  width: 100%;
  margin: 0;
  border: none;
  border-top: 1px dashed var(--jp-ui-font-color2);
}
.ctx-Chart figcaption {
  display: flex;
  flex-wrap: wrap;
  gap: 0 8px;
  margin-top: 4px;
  color: var(--jp-ui-font-color2);
  font-size: var(--jp-ui-font-size0);
}
.ctx-Chart-about {
  width: 100%;
}
`,""]),e.d(o,{},{A:n})},646(t,o,e){var r=e(601),a=e.n(r),i=e(314),n=e.n(i),p=e(938),c=e(749),l=e(391),d=e(517),s=e(33),x=e(171),u=n()(a());u.i(p.A),u.i(c.A),u.i(l.A),u.i(d.A),u.i(s.A),u.i(x.A),u.push([t.id,`
`,""]),e.d(o,{},{A:u})},749(t,o,e){var r=e(601),a=e.n(r),i=e(314),n=(e.n(i))()(a());n.push([t.id,`.ctx-Search {
  padding: 0 10px 4px;
}
.ctx-Search > * {
  box-sizing: border-box;
  width: 100%;
}

.ctx-List {
  margin: 0;
  padding: 0;
  list-style: none;
}
.ctx-List-more {
  padding: 4px;
  text-align: center;
}

.ctx-Row {
  position: relative;
}
.ctx-Row:is(:hover, :has(:focus-visible)) {
  background: var(--jp-layout-color2);
}
.ctx-Row-main {
  display: flex;
  gap: 5px;
  align-items: center;
  width: 100%;
  min-height: 24px;
  padding: 0 10px;
  border: none;
  background: none;
  color: inherit;
  font: inherit;
  text-align: left;
  cursor: pointer;
}
.ctx-Row-text {
  flex: 1;
  max-width: 100%;
  overflow: hidden;
  text-overflow: ellipsis;
  white-space: nowrap;
}
.ctx-Row-id,
.ctx-Row-state {
  color: var(--jp-ui-font-color2);
  font-size: var(--jp-ui-font-size0);
  white-space: nowrap;
}
.ctx-Row-id {
  min-width: 3.4em;
}
.ctx-Row:is([data-state="superseded"], [data-state="erased"]) .ctx-Row-text {
  color: var(--jp-ui-font-color2);
  text-decoration: line-through;
}

/* Transparent rather than hidden, so that the keyboard reaches them. */
.ctx-Row-actions {
  position: absolute;
  top: 1px;
  right: 6px;
  display: flex;
  justify-content: end;
  min-width: 70px;
  background: var(--jp-layout-color2);
  opacity: 0;
}
.ctx-Row:is(:hover, :has(:focus-visible)) .ctx-Row-actions {
  opacity: 1;
}

.ctx-Task {
  display: flex;
  flex-direction: column;
  gap: 1px;
  align-items: start;
  padding: 4px 10px;
}
.ctx-Task .ctx-TextButton {
  margin-right: 10px;
  padding: 2px 0;
}

.ctx-Variable {
  display: flex;
  gap: 8px;
  align-items: baseline;
  padding: 3px 10px;
}

.ctx-Plan li {
  display: flex;
  gap: 6px;
  padding: 2px 10px;
}
.ctx-Plan span {
  flex: 0 0 12px;
  color: var(--jp-brand-color1);
}
.ctx-Plan [data-progress="done"] {
  color: var(--jp-ui-font-color2);
}
.ctx-Plan [data-progress="active"] {
  font-weight: 600;
}

.ctx-Jottings {
  margin: 0;
  padding: 0 10px 0 26px;
  line-height: 1.45;
  overflow-wrap: anywhere;
}

/* Answers cite an output by this id, but the notebook shows only its count. */
.ctx-Row:not(:hover, :focus-within) .ctx-Row-run {
  display: none;
}
.ctx-Marks summary {
  cursor: pointer;
}
.ctx-Marks svg {
  vertical-align: middle;
}
`,""]),e.d(o,{},{A:n})},517(t,o,e){var r=e(601),a=e.n(r),i=e(314),n=(e.n(i))()(a());n.push([t.id,`/* The Memory tab. */

.ctx-Adder {
  display: flex;
  flex-wrap: wrap;
  gap: 6px;
  align-items: center;
  justify-content: space-between;
  padding: 8px 10px;
}
.ctx-Adder > input.jp-mod-styled {
  width: 100%;
  height: 28px;
  font-size: inherit;
}
.ctx-Adder label {
  display: flex;
  gap: 4px;
  align-items: center;
}
.ctx-Limits {
  display: flex;
  gap: 10px;
  align-items: center;
  padding: 4px 6px 0 10px;
  color: var(--jp-ui-font-color2);
  font-size: var(--jp-ui-font-size0);
}
.ctx-Limits label {
  flex: auto;
}
.ctx-Limits progress {
  display: block;
  width: 100%;
  height: 3px;
  margin-top: 2px;
  border: none;
  background: var(--jp-layout-color2);
  appearance: none;
}
.ctx-Limits ::-webkit-progress-bar {
  background: none;
}
.ctx-Limits ::-webkit-progress-value {
  background: var(--jp-brand-color1);
}

.ctx-MemoryViews {
  display: flex;
  flex-wrap: wrap;
  padding: 0 6px 4px;
}
.ctx-MemoryViews [aria-pressed="true"] {
  color: var(--jp-ui-font-color0);
  font-weight: 600;
}
.ctx-Sidebar [aria-label="MEMORY.md"] .ctx-Prose {
  max-height: none;
}
.ctx-Sidebar [aria-label="MEMORY.md"] .ctx-Hint {
  padding-top: 8px;
}

.ctx-Memory {
  padding: 7px 10px 4px;
  border-top: var(--jp-border-width) solid var(--jp-border-color3);
  line-height: 1.4;
  overflow-wrap: anywhere;
}
.ctx-Memory p {
  margin: 0 0 2px;
}
.ctx-Memory-text {
  white-space: pre-wrap;
}
.ctx-Memory-foot {
  display: flex;
  align-items: center;
}
.ctx-Memory-foot > :first-child {
  flex: 1;
}
.ctx-Memory-foot .ctx-IconButton {
  opacity: 0.45;
}
.ctx-Memory:is(:hover, :focus-within) .ctx-IconButton {
  opacity: 1;
}
.ctx-Memory-foot .ctx-TextButton {
  white-space: nowrap;
}
.ctx-Memory-gone {
  display: -webkit-box;
  overflow: hidden;
  color: var(--jp-ui-font-color2);
  -webkit-box-orient: vertical;
  -webkit-line-clamp: 3;
}
.ctx-Memory-use {
  color: var(--jp-brand-color1);
}
.ctx-Memory .ctx-Banner {
  margin: 4px 0;
  padding: 4px 8px;
}
.ctx-Memory .ctx-Banner .ctx-TextButton,
.ctx-Memory-text .ctx-TextButton {
  padding: 0 10px 0 0;
}
.ctx-Memory blockquote {
  margin: 4px 0 0;
  font-style: italic;
  white-space: pre-wrap;
}

.ctx-MemoryEditor {
  display: grid;
  gap: 6px;
  padding-bottom: 4px;
}
.ctx-MemoryEditor :is(textarea, input.jp-mod-styled) {
  box-sizing: border-box;
  width: 100%;
  padding: 4px 7px;
  border: var(--jp-border-width) solid var(--jp-border-color1);
  background: var(--jp-input-active-background);
  color: var(--jp-ui-font-color0);
  font: inherit;
}
.ctx-MemoryEditor textarea {
  min-height: 4.5em;
  max-height: 50vh;
  resize: vertical;
  field-sizing: content;
}
.ctx-MemoryEditor input.jp-mod-styled {
  height: 28px;
}
.ctx-MemoryEditor-buttons {
  display: flex;
  gap: 6px;
  align-items: center;
}
.ctx-MemoryEditor-buttons > :last-child {
  margin-left: auto;
}
`,""]),e.d(o,{},{A:n})},171(t,o,e){var r=e(601),a=e.n(r),i=e(314),n=(e.n(i))()(a());n.push([t.id,`.ctx-Rule {
  display: flex;
  flex-wrap: wrap;
  align-items: center;
  padding: 4px 6px 0 10px;
}
.ctx-Rule:is(:hover, :has(:focus-visible)) {
  background: var(--jp-layout-color2);
}
.ctx-Rule-text {
  flex-basis: 100%;
  white-space: pre-wrap;
  overflow-wrap: anywhere;
}
.ctx-Rule-origin {
  flex: 1;
}
.ctx-Rule :is(code, textarea) {
  box-sizing: border-box;
  width: 100%;
  margin: 2px 0;
  font-family: var(--jp-code-font-family);
  font-size: 0.92em;
  color: inherit;
  background: none;
}

.ctx-RuleAdder {
  display: flex;
  gap: 6px;
  align-items: center;
  padding: 6px 10px;
}
.ctx-RuleAdder > input.jp-mod-styled {
  flex: 1;
  min-width: 0;
  height: 28px;
  font-size: inherit;
}
`,""]),e.d(o,{},{A:n})},938(t,o,e){var r=e(601),a=e.n(r),i=e(314),n=(e.n(i))()(a());n.push([t.id,`/* The frame, and what all tabs share. Every colour is one of the theme's. */

/* In JupyterLab only: Notebook 7 would clip it, not make room. */
#jp-right-stack > .ctx-Sidebar {
  --jp-sidebar-min-width: 300px;
}
.ctx-Sidebar code {
  font-size: 0.95em;
}
.ctx-Sidebar :focus-visible,
.ctx-TextButton:focus-visible {
  outline: 2px solid var(--jp-brand-color1);
  outline-offset: -2px;
}

.ctx-Sidebar .ctx-Header {
  gap: 8px;
  align-items: baseline;
  padding: 8px 8px 4px;
  border-bottom: none;
}
.ctx-Header span {
  overflow: hidden;
  color: var(--jp-ui-font-color2);
  font-weight: normal;
  letter-spacing: normal;
  text-overflow: ellipsis;
  text-transform: none;
  white-space: nowrap;
}

.ctx-Header .ctx-Activity {
  flex: none;
  max-width: 55%;
  margin-left: auto;
  color: var(--jp-brand-color1);
}

.ctx-TabList {
  display: flex;
  border-bottom: var(--jp-border-width) solid var(--jp-border-color2);
}
.ctx-TabList button {
  flex: 1;
  padding: 6px 0 5px;
  border: none;
  border-bottom: 2px solid transparent;
  border-radius: 0;
  background: none;
  color: var(--jp-ui-font-color2);
  font: inherit;
  cursor: pointer;
}
.ctx-TabList button:hover {
  background: var(--jp-layout-color2);
}
.ctx-TabList button[aria-selected="true"] {
  border-color: var(--jp-brand-color1);
  color: var(--jp-ui-font-color0);
}

.ctx-Tab {
  flex: 1;
  min-height: 0;
  overflow: hidden auto;
}

.ctx-Section {
  padding-bottom: 6px;
  border-top: var(--jp-border-width) solid var(--jp-border-color2);
}
.ctx-Section:first-child {
  border-top: none;
}
.ctx-Section:not([open]) {
  padding-bottom: 0;
}
.ctx-Section summary {
  display: flex;
  align-items: center;
  height: 28px;
  padding: 0 10px 0 2px;
  cursor: pointer;
  user-select: none;
}
.ctx-Section summary h3 {
  flex: 1;
  margin: 0;
  font-size: var(--jp-ui-font-size0);
  text-transform: uppercase;
}
.ctx-Section-caret {
  display: flex;
}
.ctx-Section:not([open]) .ctx-Section-caret {
  transform: rotate(-90deg);
}

.ctx-Hint {
  margin: 0;
  padding: 2px 10px;
  color: var(--jp-ui-font-color2);
}
.ctx-Hint code,
.ctx-Empty code {
  white-space: nowrap;
}
.ctx-Empty {
  padding: 24px 16px;
  color: var(--jp-ui-font-color2);
  text-align: center;
}
.ctx-Empty h3 {
  margin: 0;
  color: var(--jp-ui-font-color1);
  font-size: var(--jp-ui-font-size2);
}
.ctx-Empty p {
  margin: 8px 0 12px;
  line-height: 1.5;
}

button.ctx-MainButton.jp-mod-styled {
  height: 26px;
  padding: 0 12px;
  line-height: 26px;
  letter-spacing: normal;
  cursor: pointer;
}
button.ctx-MainButton.jp-mod-styled:disabled {
  opacity: 0.5;
  cursor: default;
}
.ctx-TextButton {
  padding: 2px 4px;
  border: none;
  background: none;
  color: var(--jp-content-link-color);
  font: inherit;
  cursor: pointer;
}
.ctx-TextButton:hover {
  text-decoration: underline;
}
.ctx-IconButton {
  padding: 3px;
  border: none;
  border-radius: var(--jp-border-radius);
  background: none;
  color: var(--jp-inverse-layout-color3);
  line-height: 0;
  cursor: pointer;
}
.ctx-IconButton:hover {
  background: var(--jp-layout-color3);
}
.ctx-IconButton svg {
  width: 16px;
  height: 16px;
}

.ctx-Banner {
  margin: 6px;
  padding: 6px 8px;
  border-left: 3px solid var(--jp-brand-color1);
  background: color-mix(in srgb, var(--jp-layout-color2) 50%, transparent);
  line-height: 1.4;
  overflow-wrap: anywhere;
}
.ctx-Banner[data-kind="waiting"] {
  border-color: var(--jp-warn-color1);
}
.ctx-Banner[data-kind="error"] {
  border-color: var(--jp-error-color1);
}
.ctx-Sharing {
  padding: 6px 8px;
  border-top: var(--jp-border-width) solid var(--jp-border-color2);
}
.ctx-Sharing[data-shared="true"] {
  box-shadow: inset 3px 0 var(--jp-warn-color1);
}
.ctx-Sharing label {
  display: flex;
  gap: 4px;
  align-items: center;
  cursor: pointer;
}
.ctx-Sharing p {
  margin: 2px 4px 0;
  color: var(--jp-ui-font-color2);
  line-height: 1.4;
}
.ctx-Notice {
  display: flex;
  align-items: start;
  justify-content: space-between;
  max-height: 30vh;
  overflow: auto;
  white-space: pre-wrap;
}
.ctx-Notice > span {
  flex: 1;
}
.ctx-Notice .ctx-TextButton {
  padding-block: 0;
  white-space: nowrap;
}
.ctx-List[aria-disabled] button {
  opacity: 0.5;
  cursor: default;
}
.ctx-Question p {
  margin: 6px 0;
}

.ctx-Prose {
  max-height: 45vh;
  padding: 0 10px;
  overflow: auto;
  line-height: 1.45;
  overflow-wrap: anywhere;
}
.ctx-Prose :is(h1, h2, h3, h4, h5, h6) {
  margin: 8px 0 2px;
  font-size: var(--jp-ui-font-size1);
  font-weight: 600;
}
.ctx-Prose :is(p, ul, ol, pre) {
  margin: 2px 0 4px;
}
.ctx-Prose :is(ul, ol) {
  padding-left: 16px;
}
.ctx-Prose a {
  color: var(--jp-content-link-color);
}

/* The notes follow a template, whose sections start out empty. */
.ctx-Section[aria-label="Notes"] h1:is(:has(+ h1), :last-child) {
  display: none;
}

.ctx-Reader {
  padding: 12px 16px;
  overflow: auto;
  color: var(--jp-content-font-color1);
}
.ctx-Reader pre {
  margin: 0 0 8px;
  font-family: var(--jp-code-font-family);
  font-size: var(--jp-code-font-size);
}
.ctx-Reader .jp-RenderedHTMLCommon table {
  margin-left: 0;
}
.ctx-Reader img {
  display: block;
  max-width: 100%;
}

.ctx-mod-quiet {
  color: var(--jp-ui-font-color2);
  font-size: var(--jp-ui-font-size0);
}
.ctx-mod-warning {
  color: color-mix(in srgb, var(--jp-warn-color0) 75%, var(--jp-ui-font-color0));
}
.ctx-mod-error {
  color: color-mix(in srgb, var(--jp-error-color1) 75%, var(--jp-ui-font-color0));
}
`,""]),e.d(o,{},{A:n})},314(t){t.exports=function(t){var o=[];return o.toString=function(){return this.map(function(o){var e="",r=void 0!==o[5];return o[4]&&(e+="@supports (".concat(o[4],") {")),o[2]&&(e+="@media ".concat(o[2]," {")),r&&(e+="@layer".concat(o[5].length>0?" ".concat(o[5]):""," {")),e+=t(o),r&&(e+="}"),o[2]&&(e+="}"),o[4]&&(e+="}"),e}).join("")},o.i=function(t,e,r,a,i){"string"==typeof t&&(t=[[null,t,void 0]]);var n={};if(r)for(var p=0;p<this.length;p++){var c=this[p][0];null!=c&&(n[c]=!0)}for(var l=0;l<t.length;l++){var d=[].concat(t[l]);r&&n[d[0]]||(void 0!==i&&(void 0===d[5]||(d[1]="@layer".concat(d[5].length>0?" ".concat(d[5]):""," {").concat(d[1],"}")),d[5]=i),e&&(d[2]&&(d[1]="@media ".concat(d[2]," {").concat(d[1],"}")),d[2]=e),a&&(d[4]?(d[1]="@supports (".concat(d[4],") {").concat(d[1],"}"),d[4]=a):d[4]="".concat(a)),o.push(d))}},o}},601(t){t.exports=function(t){return t[1]}},665(t,o,e){e.r(o);var r=e(72),a=e.n(r),i=e(825),n=e.n(i),p=e(659),c=e.n(p),l=e(56),d=e.n(l),s=e(540),x=e.n(s),u=e(113),h=e.n(u),g=e(646),f={};f.styleTagTransform=h(),f.setAttributes=d(),f.insert=c().bind(null,"head"),f.domAPI=n(),f.insertStyleElement=x(),a()(g.A,f);let v=g.A&&g.A.locals?g.A.locals:void 0;e.d(o,{},{default:v})},72(t){var o=[];function e(t){for(var e=-1,r=0;r<o.length;r++)if(o[r].identifier===t){e=r;break}return e}function r(t,r){for(var a={},i=[],n=0;n<t.length;n++){var p=t[n],c=r.base?p[0]+r.base:p[0],l=a[c]||0,d="".concat(c," ").concat(l);a[c]=l+1;var s=e(d),x={css:p[1],media:p[2],sourceMap:p[3],supports:p[4],layer:p[5]};if(-1!==s)o[s].references++,o[s].updater(x);else{var u=function(t,o){var e=o.domAPI(o);return e.update(t),function(o){o?(o.css!==t.css||o.media!==t.media||o.sourceMap!==t.sourceMap||o.supports!==t.supports||o.layer!==t.layer)&&e.update(t=o):e.remove()}}(x,r);r.byIndex=n,o.splice(n,0,{identifier:d,updater:u,references:1})}i.push(d)}return i}t.exports=function(t,a){var i=r(t=t||[],a=a||{});return function(t){t=t||[];for(var n=0;n<i.length;n++){var p=e(i[n]);o[p].references--}for(var c=r(t,a),l=0;l<i.length;l++){var d=e(i[l]);0===o[d].references&&(o[d].updater(),o.splice(d,1))}i=c}}},659(t){var o={};t.exports=function(t,e){var r=function(t){if(void 0===o[t]){var e=document.querySelector(t);if(window.HTMLIFrameElement&&e instanceof window.HTMLIFrameElement)try{e=e.contentDocument.head}catch(t){e=null}o[t]=e}return o[t]}(t);if(!r)throw Error("Couldn't find a style target. This probably means that the value for the 'insert' parameter is invalid.");r.appendChild(e)}},540(t){t.exports=function(t){var o=document.createElement("style");return t.setAttributes(o,t.attributes),t.insert(o,t.options),o}},56(t,o,e){t.exports=function(t){var o=e.nc;o&&t.setAttribute("nonce",o)}},825(t){t.exports=function(t){if("u"<typeof document)return{update:function(){},remove:function(){}};var o=t.insertStyleElement(t);return{update:function(e){var r,a,i;r="",e.supports&&(r+="@supports (".concat(e.supports,") {")),e.media&&(r+="@media ".concat(e.media," {")),(a=void 0!==e.layer)&&(r+="@layer".concat(e.layer.length>0?" ".concat(e.layer):""," {")),r+=e.css,a&&(r+="}"),e.media&&(r+="}"),e.supports&&(r+="}"),(i=e.sourceMap)&&"u">typeof btoa&&(r+="\n/*# sourceMappingURL=data:application/json;base64,".concat(btoa(unescape(encodeURIComponent(JSON.stringify(i))))," */")),t.styleTagTransform(r,o,t.options)},remove:function(){var t;null===(t=o).parentNode||t.parentNode.removeChild(t)}}}},113(t){t.exports=function(t,o){if(o.styleSheet)o.styleSheet.cssText=t;else{for(;o.firstChild;)o.removeChild(o.firstChild);o.appendChild(document.createTextNode(t))}}}}]);