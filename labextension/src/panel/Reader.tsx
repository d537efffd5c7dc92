/** One output as it is stored for the model, or a task's report, in a tab of the main area. */

import type { JupyterFrontEnd } from '@jupyterlab/application';
import { MainAreaWidget } from '@jupyterlab/apputils';
import { ReactWidget } from '@jupyterlab/ui-components';
import React, { type ReactElement, useState } from 'react';
import { agentIcon } from '../icons';
import type { Link } from '../link';
import type { Page } from '../protocol';
import { count, Prose, TextButton } from './parts';

type Read = (offset: number) => Promise<Page | undefined>;

export async function openReader(app: JupyterFrontEnd, link: Link, run: string): Promise<void> {
  const read: Read = (offset) => link.act(`Read ${run}`, 'read', { run, offset });
  const first = await read(0);
  if (first) {
    open(app, run, <Reader first={first} read={read} />);
  }
}

export async function openReport(app: JupyterFrontEnd, link: Link, id: string): Promise<void> {
  const report = await link.act(`Read ${id}`, 'report', { id });
  if (report) {
    open(app, id, <Prose html={report.html} className="jp-RenderedHTMLCommon" />);
  }
}

function open(app: JupyterFrontEnd, label: string, page: ReactElement): void {
  const content = ReactWidget.create(page);
  content.addClass('ctx-Reader');
  const widget = new MainAreaWidget({ content });
  Object.assign(widget.title, { label, icon: agentIcon, closable: true });
  app.shell.add(widget, 'main');
}

function Reader({ first, read }: { first: Page; read: Read }) {
  const [{ text, next }, setSoFar] = useState({ text: first.text, next: first.next });

  async function readOn() {
    const page = await read(next);
    if (page) {
      setSoFar({ text: text + page.text, next: page.next });
    }
  }

  return (
    <>
      <pre>{text}</pre>
      {next < first.length && (
        <TextButton
          label={`Read on (${count(first.length - next)} characters left)`}
          onClick={readOn}
        />
      )}
      {first.images.map((png, n) => (
        <img key={n} src={`data:image/png;base64,${png}`} alt={`Plot ${n + 1}`} />
      ))}
    </>
  );
}
